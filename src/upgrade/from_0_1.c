/*
 * from_0_1.c
 *		Copies the orders and movements of 0.1.0 into the tables of 0.2.0.
 *
 * The movement that placed a line becomes part of that line's row.  So the ledger is read first,
 * and those movements are kept in memory while the orders are read.  If they do not all fit,
 * both tables are read again for each range of orders.
 *
 * Both formats are fixed, so this uses nothing that follows the current one.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "tables/compat.h"
#include "upgrade/builders.h"
#include "upgrade/sheet.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#define FIRST_ROOM 1024

EXPORT_SQL_FUNCTION(stock_copy_from_0_1);

/* clang-format off */
#define FIELDS(F) \
	F(id, INT8OID) F(sku, TEXTOID) F(shop, TEXTOID) F(pool_id, INT8OID) F(actor, TEXTOID) \
	/* of movements */ \
	F(item_id, INT8OID) F(at, TIMESTAMPTZOID) F(kind, TEXTOID) F(order_id, INT8OID) F(line, INT4OID) \
	F(available_delta, INT8OID) F(reserved_delta, INT8OID) F(allocated_delta, INT8OID) F(shortfall_delta, INT8OID) \
	/* of orders */ \
	F(order_key, TEXTOID) F(lines, INT8ARRAYOID) F(status, InvalidOid) F(in_review, BOOLOID) F(address, TEXTOID) \
	F(more_lines, INT4OID) F(has_payments, BOOLOID) F(to_ship, BOOLOID) F(finished, BOOLOID) \
	/* of lines */ \
	F(number, INT4OID) F(placed, INT8OID) F(quantity, INT8OID) F(shipped, INT8OID) F(cancelled, INT8OID) \
	F(returned, INT8OID) F(sale_units, INT8OID) F(movement_id, INT8OID) F(moved_at, TIMESTAMPTZOID)
#define FIELD_NUMBER(name, type) FIELD_##name,
#define FIELD_ENTRY(name, type) {#name, type},

enum {FIELDS(FIELD_NUMBER) NUM_FIELDS};
static const Field fields[NUM_FIELDS + 1] = {FIELDS(FIELD_ENTRY)};
/* clang-format on */

/* A row of the array order_record.lines */
typedef struct OldLine
{
	int64 item_id;
	int64 placed;
	int64 quantity;
	int64 shipped;
	int64 cancelled;
	int64 returned;
	int64 sale_units;
} OldLine;

typedef struct ItemName
{
	int64 item_id;
	Datum sku;
	Datum shop;
	char status;
} ItemName;

#define SH_PREFIX names
#define SH_ELEMENT_TYPE ItemName
#define SH_KEY_TYPE int64
#define SH_KEY item_id
#define SH_HASH_KEY(table, key) murmurhash32((uint32) ((key) ^ (key) >> 32))
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

/* A movement that a line can stand for */
typedef struct Placement
{
	int64 order_id;
	int64 item_id;
	int64 placed;
	int64 id;
	Datum at;
	Datum actor; /* zero for NULL */
	int32 line;
	ItemPointerData tid;
	bool taken;
} Placement;

typedef struct Copy
{
	Oid paid;
	Oid cancelled;
	size_t limit; /* how many placements fit in memory */
	names_hash *names;
	Sheet *movements;
	Sheet *orders;
	Sheet *lines;

	/* The pass: the ids of its orders, and their placements */
	int64 first;
	int64 last;
	MemoryContext memory;
	Placement *placements;
	size_t count;
	size_t room;
} Copy;

static int64
number_in(const Sheet *sheet, int field)
{
	return DatumGetInt64(sheet_get(sheet, field));
}

static void
set_unless_zero(Sheet *sheet, int field, int64 number)
{
	sheet_set(sheet, field, Int64GetDatum(number), number == 0);
}

static Datum
keep_text(Datum value, MemoryContext memory)
{
	Datum plain = PointerGetDatum(DatumGetTextPP(value));
	MemoryContext caller = MemoryContextSwitchTo(memory);
	Datum kept = datumCopy(plain, false, -1);

	MemoryContextSwitchTo(caller);
	return kept;
}

static void
note_name(Sheet *item, void *arg)
{
	names_hash *names = arg;
	bool found;
	ItemName *name = names_insert(names, number_in(item, FIELD_id), &found);

	name->sku = keep_text(sheet_get(item, FIELD_sku), names->ctx);
	name->shop = keep_text(sheet_get(item, FIELD_shop), names->ctx);
}

/* An item's units are all in the pool of its location "default", which has the item's id. */
static const ItemName *
set_item(const Copy *copy, Sheet *sheet, int64 item_id)
{
	const ItemName *name = names_lookup(copy->names, item_id);

	if (name == NULL)
		ereport(ERROR, (errcode(ERRCODE_DATA_CORRUPTED),
						errmsg("item " INT64_FORMAT " has orders or movements, "
							   "but is missing from stock.item",
							   item_id)));
	sheet_set(sheet, FIELD_pool_id, Int64GetDatum(item_id), false);
	sheet_set(sheet, FIELD_sku, name->sku, false);
	return name;
}

static void
write_movement(const Copy *copy, const Sheet *old)
{
	Sheet *movement = copy->movements;

	sheet_begin_row(movement);
	sheet_set(movement, FIELD_shop, set_item(copy, movement, number_in(old, FIELD_item_id))->shop,
			  false);
	for (int field = FIELD_available_delta; field <= FIELD_shortfall_delta; field++)
		set_unless_zero(movement, field, number_in(old, field));
	sheet_end_row(movement);
}

/* True of all that placed a line, unless they have been edited by hand */
static bool
is_placement(const Sheet *old)
{
	const text *kind = DatumGetTextPP(sheet_get(old, FIELD_kind));

	return VARSIZE_ANY_EXHDR(kind) == strlen("reserve") &&
		   memcmp(VARDATA_ANY(kind), "reserve", strlen("reserve")) == 0 &&
		   !sheet_is_null(old, FIELD_order_id) && !sheet_is_null(old, FIELD_line) &&
		   number_in(old, FIELD_available_delta) == -number_in(old, FIELD_reserved_delta) &&
		   number_in(old, FIELD_allocated_delta) == 0 && number_in(old, FIELD_shortfall_delta) == 0;
}

static int
compare_placements(const void *a, const void *b)
{
	const Placement *one = a;
	const Placement *other = b;

	if (one->order_id != other->order_id)
		return one->order_id < other->order_id ? -1 : 1;
	return (one->line > other->line) - (one->line < other->line);
}

#define ST_SORT sort_placements
#define ST_ELEMENT_TYPE Placement
#define ST_COMPARE(a, b) compare_placements(a, b)
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DECLARE
#define ST_DEFINE
#include "lib/sort_template.h"

static void
put_off_latest_orders(Copy *copy)
{
	sort_placements(copy->placements, copy->count);
	copy->last = copy->placements[copy->count - 1 - copy->count / 8].order_id;
	while (copy->placements[copy->count - 1].order_id > copy->last)
		copy->count--;
}

/* Grows up to the limit, and beyond it only if nothing can be left to a later pass. */
static void
make_room(Copy *copy)
{
	if (copy->room >= copy->limit)
		put_off_latest_orders(copy);
	if (copy->count == copy->room)
	{
		copy->room = copy->room < copy->limit ? Min(2 * copy->room, copy->limit) : 2 * copy->room;
		copy->placements = repalloc_huge(copy->placements, copy->room * sizeof(Placement));
	}
}

/* Mostly it is that of the placement before. */
static Datum
keep_actor(const Copy *copy, const Sheet *old)
{
	Datum before = copy->count > 0 ? copy->placements[copy->count - 1].actor : 0;

	if (sheet_is_null(old, FIELD_actor))
		return 0;
	if (before != 0 && datumIsEqual(before, sheet_get(old, FIELD_actor), false, -1))
		return before;
	return keep_text(sheet_get(old, FIELD_actor), copy->memory);
}

static bool
is_in_pass(const Copy *copy, int64 order_id)
{
	return order_id >= copy->first && order_id <= copy->last;
}

static void
read_movement(Sheet *old, void *arg)
{
	Copy *copy = arg;

	if (!is_placement(old))
	{
		if (copy->first == PG_INT64_MIN)
			write_movement(copy, old);
		return;
	}
	if (copy->count == copy->room)
		make_room(copy);
	if (is_in_pass(copy, number_in(old, FIELD_order_id)))
	{
		Placement placement = {.order_id = number_in(old, FIELD_order_id),
							   .item_id = number_in(old, FIELD_item_id),
							   .placed = number_in(old, FIELD_reserved_delta),
							   .id = number_in(old, FIELD_id),
							   .at = sheet_get(old, FIELD_at),
							   .actor = keep_actor(copy, old),
							   .line = DatumGetInt32(sheet_get(old, FIELD_line)),
							   .tid = old->row->tts_tid};

		copy->placements[copy->count++] = placement;
	}
}

/* Begins a row with what an order's own row has in common with those of its other lines. */
static void
begin_line(const Copy *copy, Sheet *sheet, const OldLine *line, int number)
{
	Placement key = {.order_id = number_in(sheet->source, FIELD_id), .line = number};
	Placement *placement =
		bsearch(&key, copy->placements, copy->count, sizeof(Placement), compare_placements);

	sheet_begin_row(sheet);
	(void) set_item(copy, sheet, line->item_id);
	sheet_set(sheet, FIELD_quantity, Int64GetDatum(line->quantity), false);
	set_unless_zero(sheet, FIELD_placed, line->placed);
	set_unless_zero(sheet, FIELD_shipped, line->shipped);
	set_unless_zero(sheet, FIELD_cancelled, line->cancelled);
	set_unless_zero(sheet, FIELD_returned, line->returned);
	set_unless_zero(sheet, FIELD_sale_units, line->sale_units);
	if (placement != NULL && !placement->taken && placement->item_id == line->item_id &&
		placement->placed == line->placed)
	{
		placement->taken = true;
		sheet_set(sheet, FIELD_movement_id, Int64GetDatum(placement->id), false);
		sheet_set(sheet, FIELD_moved_at, placement->at, false);
		sheet_set(sheet, FIELD_actor, placement->actor, placement->actor == 0);
	}
}

static const OldLine *
lines_of(const Sheet *old, int *count)
{
	ArrayType *array = DatumGetArrayTypeP(sheet_get(old, FIELD_lines));

	if (ARR_NDIM(array) != 2 || ARR_HASNULL(array) ||
		ARR_DIMS(array)[1] != sizeof(OldLine) / sizeof(int64))
		ereport(ERROR, (errcode(ERRCODE_DATA_CORRUPTED),
						errmsg("order \"%s\" has malformed lines",
							   TextDatumGetCString(sheet_get(old, FIELD_order_key)))));
	*count = ARR_DIMS(array)[0];
	return (const OldLine *) ARR_DATA_PTR(array);
}

static void
read_order(Sheet *old, void *arg)
{
	const Copy *copy = arg;
	Sheet *order = copy->orders;
	const OldLine *lines;
	int count;
	Oid status;
	bool units_left = false;

	if (!is_in_pass(copy, number_in(old, FIELD_id)))
		return;
	lines = lines_of(old, &count);
	status = DatumGetObjectId(sheet_get(old, FIELD_status));
	for (int i = 0; i < count; i++)
		units_left |= lines[i].quantity > lines[i].shipped + lines[i].cancelled;

	begin_line(copy, order, &lines[0], 1);
	sheet_set(order, FIELD_more_lines, Int32GetDatum(count - 1), count == 1);
	sheet_set(order, FIELD_has_payments, BoolGetDatum(true), false);
	sheet_set(order, FIELD_to_ship, BoolGetDatum(status == copy->paid && units_left), false);
	sheet_set(order, FIELD_finished,
			  BoolGetDatum(status == copy->cancelled || (status == copy->paid && !units_left)),
			  false);
	if (!DatumGetBool(sheet_get(old, FIELD_in_review)))
		sheet_set(order, FIELD_address, 0, true);
	sheet_end_row(order);

	for (int number = 2; number <= count; number++)
	{
		begin_line(copy, copy->lines, &lines[number - 1], number);
		sheet_set(copy->lines, FIELD_number, Int32GetDatum(number), false);
		sheet_end_row(copy->lines);
	}
}

/* Copies the orders from copy->first on, as far as their placements fit, and sets copy->last. */
static void
run_pass(Copy *copy, Sheet *old_movements, Sheet *old_orders)
{
	MemoryContext caller = MemoryContextSwitchTo(copy->memory);

	copy->last = PG_INT64_MAX;
	copy->count = 0;
	copy->room = FIRST_ROOM;
	copy->placements = palloc(copy->room * sizeof(Placement));
	sheet_visit(old_movements, read_movement, copy);
	if (copy->first == PG_INT64_MIN)
		sheet_expect_end(copy->movements);
	sort_placements(copy->placements, copy->count);
	sheet_visit(old_orders, read_order, copy);

	for (size_t i = 0; i < copy->count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		if (copy->placements[i].taken)
			continue;
		sheet_fetch(old_movements, &copy->placements[i].tid);
		write_movement(copy, old_movements);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextReset(copy->memory);
}

/*
 * The arguments are the statuses "paid" and "cancelled", the kilobytes that it may use, and a
 * CREATE INDEX for a worker to carry out meanwhile.  The old tables are in stock_0_1.
 */
Datum
stock_copy_from_0_1(PG_FUNCTION_ARGS)
{
	Sheet *items = sheet_open("stock", "item", fields);
	Sheet *old_movements = sheet_open("stock_0_1", "movement", fields);
	Sheet *old_orders = sheet_open("stock_0_1", "order_record", fields);
	Copy copy = {.paid = PG_GETARG_OID(0),
				 .cancelled = PG_GETARG_OID(1),
				 .limit = (size_t) PG_GETARG_INT32(2) * 1024 / sizeof(Placement),
				 .names = names_create(CurrentMemoryContext, 1024, NULL),
				 .movements = sheet_open_new("stock", "movement", old_movements),
				 .orders = sheet_open_new("stock", "order_record", old_orders),
				 .lines = sheet_open_new("stock", "order_line", old_orders),
				 .first = PG_INT64_MIN};
	ParallelContext *builders = builders_start_command(text_to_cstring(PG_GETARG_TEXT_PP(3)));

	copy.memory =
		AllocSetContextCreate(CurrentMemoryContext, "stock placements", ALLOCSET_DEFAULT_SIZES);
	sheet_visit(items, note_name, copy.names);
	for (;;)
	{
		run_pass(&copy, old_movements, old_orders);
		if (copy.last == PG_INT64_MAX)
			break;
		copy.first = copy.last + 1;
	}

	builders_finish(builders);
	sheet_close(copy.lines);
	sheet_close(copy.orders);
	sheet_close(copy.movements);
	sheet_close(old_orders);
	sheet_close(old_movements);
	sheet_close(items);
	PG_RETURN_VOID();
}
