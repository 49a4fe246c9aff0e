/*
 * order.h
 *		Orders: what their calls share (order.c), and the calls themselves.
 */
#ifndef STOCK_ORDER_H
#define STOCK_ORDER_H

#include "domain/event.h"
#include "domain/levels/ledger.h"
#include "domain/orders/sourcing.h"
#include "domain/sales/sale.h"

typedef struct Receipt
{
	Verdict verdict;
	const OrderRow *order; /* NULL if there is none to show */
	bool with_sources;
} Receipt;

/* A call about an order that exists */
typedef struct OrderRequest
{
	const char *shop;
	const char *order_key;
	const char *idempotency_key;
	const char *payment_ref;
	const char *reason;
	const char *location;
	int64 duration_us;
	const TimestampTz *occurred_at; /* NULL for now */
	Lines lines;					/* empty for all that remain */
	bool force;						/* cancel it even while it is paying */
	bool restock;
	bool approve;
	bool retry;
	bool revive;
	bool paid; /* amend it even so */
} OrderRequest;

/* Runs with the order locked. */
typedef Verdict (*OrderAction)(OrderRow *order, const OrderRequest *request);

typedef enum Step
{
	STEP_PAY, /* begin or fail a payment */
	STEP_CONFIRM,
	STEP_CANCEL,
	STEP_EDIT,
	STEP_FULFIL,
	NUM_STEPS
} Step;

/* An event about an order */
typedef struct News
{
	EventKind kind;
	const char *payment_ref;
	const int64 *units; /* by line, if not the order's quantities */
	const char *location;
	bool restock;
} News;

/* An order's lines of one item, which has one for each of its locations */
typedef struct ItemLines
{
	const char *sku;
	List *indexes;
} ItemLines;

static inline bool
order_is_deferred(const OrderRow *order)
{
	return order->deferred_at != NO_TIME && order->status == ORDER_PAYING;
}

/* Whether its units are allocated, rather than reserved */
static inline bool
order_is_firm(const OrderRow *order)
{
	return order->status == ORDER_PAID || order_is_deferred(order);
}

/* order.c */
extern Receipt order_act(OrderAction action, const char *operation, const OrderRequest *request);
extern const Jsonb *receipt_detail(Receipt receipt);
extern Verdict order_check_step(const OrderRow *order, Step step);
extern void order_enter(OrderRow *order, OrderStatus status);
extern void order_save(OrderRow *order);
extern void orders_postpone_entries(void);
extern void orders_catch_up_entries(void);
extern void order_note_deadline(const OrderRow *order);
extern void order_announce(const OrderRow *order, News news);
extern void order_move(const OrderRow *order, const OrderLine *line, int64 on_hand, int64 reserved,
					   int64 allocated, Cause cause);
extern int64 *order_no_units(const OrderRow *order);
extern int64 *order_quantities(const OrderRow *order);
extern int64 *order_units_left(const OrderRow *order);
extern int64 *order_units_held(const OrderRow *order);
extern void order_need_pools(Needs *needs, const OrderRow *order, const int64 *units);
extern void order_need_items(Needs *needs, const OrderRow *order, const int64 *units);
extern int64 order_sale_units_among(const OrderRow *order, const int64 *units);
extern int64 order_drop_sale_units(OrderRow *order, const int64 *units);
extern void order_need_counts(Needs *needs, const OrderRow *order, const int64 *units);
extern void order_uncount(OrderRow *order, const int64 *units);
extern Needs order_needs_to_give_back(const OrderRow *order, const int64 *units);
extern void order_promise(const OrderRow *order, const OrderLine *line, int64 units, Cause cause);
extern void order_exchange(OrderRow *order, const int64 *given_up, const Sourcing *taken,
						   Cause cause);
extern void order_give_back(OrderRow *order, const int64 *units, Cause cause);

/* lines.c */
extern OrderRow order_new(const char *shop, const char *order_key, TimestampTz created_at,
						  OrderLines lines);
extern bool order_was_placed_with(const OrderRow *order, Lines lines);
extern void order_read_lines(OrderRow *order);
extern void order_write_lines(OrderRow *order, int nstored);
extern void order_sum_up(OrderRow *order);
extern int order_add_line(OrderRow *order, const Pool *pool);

/* sources.c */
extern List *order_items(const OrderRow *order);
extern List *order_items_by_preference(const OrderRow *order);
extern const ItemLines *item_lines_of(const List *items, const char *sku);
extern int64 item_lines_sum(const ItemLines *lines, const int64 *units);
extern int64 item_lines_draw(const ItemLines *lines, int64 wanted, const int64 *room, int64 *units);
extern int64 item_lines_give_up(const OrderRow *order, const ItemLines *lines, int64 wanted,
								const int64 *room, int64 *units);
extern int order_compare_locations(const OrderRow *order, int64 a, int64 b);
extern void order_describe_sources(const OrderRow *order, Detail *detail);

/* backorder.c */
extern void backorder_add(const OrderRow *order, const OrderLine *line, int64 units);
extern void backorder_import(const OrderRow *order, const OrderLine *line);
extern void backorder_drop(const OrderRow *order, OrderLine *line, int64 units);
extern void backorder_shorten(BackorderRow *entry, int64 units);

/* cancel.c */
extern void order_cancel_now(OrderRow *order, const char *reason);
extern bool order_has_run_out(const OrderRow *order);
extern bool order_is_overdue(const OrderRow *order);
extern bool order_expire_if_overdue(OrderRow *order);
extern Obstacle order_obstacle(const OrderRow *order);
extern bool order_queue_to_expire(const OrderRow *order, TimestampTz deadline);
extern bool order_try_expire(OrderRow *order);
extern Verdict order_cancel(OrderRow *order, const OrderRequest *request);

/* amend.c */
extern Verdict order_extend(OrderRow *order, const OrderRequest *request);
extern Verdict order_amend(OrderRow *order, const OrderRequest *request);
extern bool order_revive(OrderRow *order, Jsonb **detail);

/* move.c */
extern Verdict order_relocate(OrderRow *order, const OrderRequest *request);

/* payment.c */
extern Verdict order_begin_payment(OrderRow *order, const OrderRequest *request);
extern Verdict order_fail_payment(OrderRow *order, const OrderRequest *request);
extern Verdict order_confirm_payment(OrderRow *order, const OrderRequest *request);
extern Verdict order_defer_payment(OrderRow *order, const OrderRequest *request);
extern Verdict order_resolve_payment(OrderRow *order, const OrderRequest *request);

/* fulfil.c */
extern Verdict order_ship(OrderRow *order, const OrderRequest *request);
extern Verdict order_cancel_lines(OrderRow *order, const OrderRequest *request);
extern Verdict order_return_lines(OrderRow *order, const OrderRequest *request);
extern Verdict order_review(OrderRow *order, const OrderRequest *request);

#endif
