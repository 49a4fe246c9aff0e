/*
 * repair.c
 *		Mending an item whose rows have been edited by hand.
 */
#include "postgres.h"

#include "domain/ledger.h"
#include "domain/level.h"
#include "storage/sql.h"

/* Every order is read, since the ledger that leads from an item to its orders is under suspicion.
 */
static const char *const truth_query =
	"SELECT * FROM"
	" (SELECT sum(o.lines[n][3]) FILTER (WHERE o.status <> 'paid')::bigint,"
	"         sum(o.lines[n][3] - o.lines[n][4] - o.lines[n][5]) FILTER (WHERE o.status = 'paid')::bigint"
	"  FROM stock.order_record o, generate_subscripts(o.lines, 1) n"
	"  WHERE o.status <> 'cancelled' AND o.lines @> ARRAY[$1] AND o.lines[n][1] = $1) promised,"
	" (SELECT sum(available_delta)::bigint, sum(reserved_delta)::bigint,"
	"         sum(allocated_delta)::bigint, sum(shortfall_delta)::bigint"
	"  FROM stock.movement WHERE item_id = $1) ledger";

Change
level_repair(const char *shop, const char *sku)
{
	StockItem *item = item_by_sku(shop, sku);
	int64 truth[6];
	Figures shown;
	Figures mended;
	Figures correction;
	bool sound;

	if (item == NULL)
		return (Change){.verdict = REFUSED(UNKNOWN_SKU)};
	sound = counter_hold_damaged(item->counter);
	sql_numbers(truth_query, item->stored.id, truth, lengthof(truth));

	shown = counter_level(item->counter).figures;
	mended = figures_from(Max(figures_on_hand(shown), 0), Max(truth[0], 0), Max(truth[1], 0));
	correction = figures_minus(mended, (Figures){truth[2], truth[3], truth[4], truth[5]});
	if (sound && figures_are_zero(correction) && figures_are_zero(figures_minus(mended, shown)))
		return (Change){.verdict = REPLAYED, .item = item};

	counter_rebuild(item->counter, mended);
	ledger_write(item->stored.id, correction, &(Cause){.kind = MOVEMENT_REPAIR});
	ledger_announce_shortfall(item, correction);
	return (Change){.verdict = ACCEPTED, .item = item};
}
