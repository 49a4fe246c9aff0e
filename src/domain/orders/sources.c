/*
 * sources.c
 *		An order's lines by item, and the preference among an item's locations.
 *
 * Callers speak of so many units of a SKU, and lines are for a SKU at a location.  Units by
 * line are arrays as long as the order's lines.
 */
#include "postgres.h"

#include "domain/orders/order.h"

/* As ItemLines, in the order in which they first came into the order */
List *
order_items(const OrderRow *order)
{
	const OrderLine *lines = order->lines.at;
	List *items = NIL;

	for (int i = 0; i < order->lines.count; i++)
	{
		/* An item's lines that were placed lie together. */
		int first = lines[i].placed > 0 ? Max(list_length(items) - 1, 0) : 0;
		ItemLines *item = NULL;

		for (int n = first; n < list_length(items) && item == NULL; n++)
		{
			ItemLines *known = list_nth(items, n);

			if (item_id_of(lines[linitial_int(known->indexes)].pool_id) ==
				item_id_of(lines[i].pool_id))
				item = known;
		}
		if (item == NULL)
		{
			item = palloc0(sizeof(ItemLines));
			item->sku = lines[i].sku;
			items = lappend(items, item);
		}
		item->indexes = lappend_int(item->indexes, i);
	}
	return items;
}

static int
place_in_list(const OrderRow *order, int64 location)
{
	int place = 0;

	while (place < order->locations.count && order->locations.at[place] != location)
		place++;
	return place;
}

/* The preferred one is the lesser.  Those that are not on the order's list come last. */
int
order_compare_locations(const OrderRow *order, int64 a, int64 b)
{
	int distance = place_in_list(order, a) - place_in_list(order, b);

	return distance != 0 ? distance
						 : locations_compare(location_by_number(order->shop, a),
											 location_by_number(order->shop, b));
}

static int
compare_lines(const void *a, const void *b, void *arg)
{
	const OrderRow *order = arg;

	return order_compare_locations(
		order, location_of(order->lines.at[lfirst_int((const ListCell *) a)].pool_id),
		location_of(order->lines.at[lfirst_int((const ListCell *) b)].pool_id));
}

/* The same, with each item's preferred line first */
List *
order_items_by_preference(const OrderRow *order)
{
	List *items = order_items(order);
	ListCell *cell;

	foreach (cell, items)
	{
		List *indexes = ((ItemLines *) lfirst(cell))->indexes;

		if (list_length(indexes) > 1)
			qsort_arg(list_head(indexes), list_length(indexes), sizeof(ListCell), compare_lines,
					  unconstify(OrderRow *, order));
	}
	return items;
}

/* They are none if the order does not have the item. */
const ItemLines *
item_lines_of(const List *items, const char *sku)
{
	static const ItemLines none = {0};
	ListCell *cell;

	foreach (cell, items)
	{
		if (strcmp(((const ItemLines *) lfirst(cell))->sku, sku) == 0)
			return lfirst(cell);
	}
	return &none;
}

int64
item_lines_sum(const ItemLines *lines, const int64 *units)
{
	int64 sum = 0;
	ListCell *cell;

	foreach (cell, lines->indexes)
		sum += units[lfirst_int(cell)];
	return sum;
}

/* Adds up to so many to a line's units, as far as it has room.  Returns how many did not fit. */
static int64
draw(int64 *units, int64 wanted, int64 room)
{
	int64 drawn = Min(wanted, room - *units);

	*units += drawn;
	return wanted - drawn;
}

/* The same for an item's lines, in turn */
int64
item_lines_draw(const ItemLines *lines, int64 wanted, const int64 *room, int64 *units)
{
	ListCell *cell;

	foreach (cell, lines->indexes)
		wanted = draw(&units[lfirst_int(cell)], wanted, room[lfirst_int(cell)]);
	return wanted;
}

/* The same from the last line back, and backordered units before any other */
int64
item_lines_give_up(const OrderRow *order, const ItemLines *lines, int64 wanted, const int64 *room,
				   int64 *units)
{
	for (int pass = 0; pass < 2; pass++)
	{
		for (int n = list_length(lines->indexes) - 1; n >= 0; n--)
		{
			int i = list_nth_int(lines->indexes, n);

			wanted = draw(&units[i], wanted,
						  pass == 0 ? Min(room[i], order->lines.at[i].backordered) : room[i]);
		}
	}
	return wanted;
}

static int
compare_skus(const ListCell *a, const ListCell *b)
{
	return strcmp(((const ItemLines *) lfirst(a))->sku, ((const ItemLines *) lfirst(b))->sku);
}

static bool
is_all_held_at_default(const OrderRow *order)
{
	for (const OrderLine *line = order->lines.at; line < order->lines.at + order->lines.count;
		 line++)
	{
		if (line->backordered > 0 ||
			(location_of(line->pool_id) != DEFAULT_LOCATION && line->quantity > line->cancelled))
			return false;
	}
	return true;
}

static void
describe_source(const OrderRow *order, const OrderLine *line, Detail *detail)
{
	Detail entry = {0};

	if (line->quantity == line->cancelled)
		return;
	detail_text(&entry, "sku", line->sku);
	detail_text(&entry, "location",
				location_by_number(order->shop, location_of(line->pool_id))->location);
	detail_number(&entry, "quantity", line->quantity - line->cancelled - line->backordered);
	detail_number(&entry, "backordered", line->backordered);
	detail_add_entry(detail, "sources", &entry);
}

/* Adds nothing for an order that a shop without locations or backorders could have. */
void
order_describe_sources(const OrderRow *order, Detail *detail)
{
	List *items = is_all_held_at_default(order) ? NIL : order_items_by_preference(order);
	ListCell *item;
	ListCell *index;

	if (items != NIL)
		list_sort(items, compare_skus);
	foreach (item, items)
	{
		foreach (index, ((const ItemLines *) lfirst(item))->indexes)
			describe_source(order, &order->lines.at[lfirst_int(index)], detail);
	}
}
