/*
 * listing.c
 *		Keeping an item's record of its sales.
 *
 * A sale that has ended still has its items, since it can be reopened and its orders
 * amended.  Every order reads the item's row, though, so that lists only MAX_SALES_IN_ROW of
 * them.  When one more comes, the one that ends first moves to stock.item_sale.  An item has
 * rows there only while its list is full.
 *
 * Those rows repeat until when their sales are exclusive, so that the latest such time is
 * found without reading them all.
 */
#include "postgres.h"

#include "domain/sales/listing.h"
#include "domain/sales/sale.h"
#include "tables/row.h"
#include "utils/timestamp.h"

/* Returns whether it was in the list. */
static bool
remove_id(Ids *ids, int64 id)
{
	int count = ids->count;

	ids->count = 0;
	for (int i = 0; i < count; i++)
	{
		if (ids->at[i] != id)
			ids->at[ids->count++] = ids->at[i];
	}
	return ids->count < count;
}

static void
delete_overflow(const ItemRow *item, int64 sale_id)
{
	ItemSaleRow overflow = {.item_id = item->id, .sale_id = sale_id};

	if (row_lock(ITEM_SALE_BY_SALE, &overflow.row))
		row_delete(&overflow.row);
}

/* Locks the item's row and takes the sale off its record, leaving room for one more in the list. */
static void
take_off(StockItem *item, int64 sale_id)
{
	Ids *sales = &item->stored.sale_ids;
	int64 *room;

	item_lock_row(item);
	room = palloc((sales->count + 1) * sizeof(int64));
	for (int i = 0; i < sales->count; i++)
		room[i] = sales->at[i];
	sales->at = room;
	if (!remove_id(sales, sale_id) && item_may_overflow(item))
		delete_overflow(&item->stored, sale_id);
}

static void
move_to_overflow(ItemRow *item)
{
	const SaleRow *first = NULL;
	ItemSaleRow overflow = {.item_id = item->id};

	for (int i = 0; i < item->sale_ids.count; i++)
	{
		const SaleRow *sale = &sale_by_id(item->sale_ids.at[i])->stored;

		if (first == NULL || sale_end_time(sale) < sale_end_time(first))
			first = sale;
	}
	overflow.sale_id = first->id;
	overflow.exclusive_until = sale_exclusive_until(first);
	row_insert(TABLE_ITEM_SALE, &overflow.row);
	(void) remove_id(&item->sale_ids, first->id);
}

static void
refill_from_overflow(ItemRow *item)
{
	ItemSaleRow newest = {.item_id = item->id};

	if (!row_first(ITEM_SALE_BY_SALE, &newest.row, (Range){.equal = 1, .backward = true}))
		return;
	delete_overflow(item, newest.sale_id);
	item->sale_ids.at[item->sale_ids.count++] = newest.sale_id;
}

static void
save(StockItem *item)
{
	ItemRow *stored = &item->stored;
	ItemSaleRow last = {.item_id = stored->id, .exclusive_until = GetCurrentTimestamp()};
	Range to_come = {.equal = 1, .bound = BOUND_ABOVE, .backward = true};

	stored->exclusive_until = NO_TIME;
	if (item_may_overflow(item) && row_first(ITEM_SALE_BY_END, &last.row, to_come))
		stored->exclusive_until = last.exclusive_until;
	for (int i = 0; i < stored->sale_ids.count; i++)
	{
		TimestampTz until = sale_exclusive_until(&sale_by_id(stored->sale_ids.at[i])->stored);

		stored->exclusive_until = Max(stored->exclusive_until, until);
	}
	row_update(&stored->row);
}

/* Also brings the record up to date if the item is in the sale already. */
void
listing_add(StockItem *item, const SaleRow *sale)
{
	Ids *sales = &item->stored.sale_ids;

	take_off(item, sale->id);
	sales->at[sales->count++] = sale->id;
	item->stored.in_large_sale |= sale_is_large(sale);
	if (sales->count > MAX_SALES_IN_ROW)
		move_to_overflow(&item->stored);
	save(item);
}

void
listing_remove(StockItem *item, int64 sale_id)
{
	take_off(item, sale_id);
	if (item->stored.sale_ids.count == MAX_SALES_IN_ROW - 1)
		refill_from_overflow(&item->stored);
	item->stored.in_large_sale &= item->stored.sale_ids.count > 0;
	save(item);
}
