/*
 * orders.c
 *		The SQL functions that place an order or act on one.
 */
#include "postgres.h"

#include "api/documents.h"
#include "api/entry.h"
#include "domain/orders/expiry.h"

#define DEFAULT_EXPIRIES 1000

/* place_order and place_cart end alike, from the argument at this position on. */
static void
place_one(FunctionCallInfo fcinfo, Reply *reply, Lines lines, int buyer)
{
	Placement placement = {.order_key = arg_name(ARG(0, "order_key")), .lines = lines};

	placement.facts.buyer = arg_optional_name(ARG(buyer, "buyer"));
	placement.ttl_us = arg_duration_or(ARG(buyer + 1, "ttl"), DURATION_DEADLINE, 0);
	placement.sale_key = arg_optional_name(ARG(buyer + 2, "sale_key"));
	arg_context(ARG(buyer + 3, "context"), &placement.facts);
	if (buyer + 5 < PG_NARGS())
	{
		placement.locations = arg_locations(ARG(buyer + 5, "locations"));
		placement.unsplit = !arg_bool_or(ARG(buyer + 6, "split"), true);
	}
	orders_place(ARG_SHOP_AT(buyer + 4), &placement, 1);
	reply_receipt(reply, placement.order_key, placement.receipt);
}

STOCK_FUNCTION(place_order, 10, ACCESS_WRITE)
{
	Line line = {.sku = arg_sku(ARG(1, "sku"))};

	line.quantity = arg_units(ARG(2, "quantity"), 1);
	place_one(fcinfo, reply, (Lines){1, &line}, 3);
}

STOCK_FUNCTION(place_cart, 9, ACCESS_WRITE)
{
	place_one(fcinfo, reply, arg_lines(ARG(1, "lines")), 2);
}

STOCK_FUNCTION(place_batch, 2, ACCESS_WRITE)
{
	int count;
	Placement *placements = arg_orders(ARG(0, "orders"), &count);

	reply_expect_many(reply);
	orders_place(ARG_SHOP(), placements, count);
	for (int i = 0; i < count; i++)
		reply_receipt(reply, placements[i].order_key, placements[i].receipt);
}

static void
act_as(FunctionCallInfo fcinfo, Reply *reply, OrderAction action, const char *operation,
	   OrderRequest request)
{
	request.order_key = arg_name(ARG(0, "order_key"));
	if (request.shop == NULL)
		request.shop = ARG_SHOP();
	reply_receipt(reply, request.order_key, order_act(action, operation, &request));
}

static void
act(FunctionCallInfo fcinfo, Reply *reply, OrderAction action, OrderRequest request)
{
	act_as(fcinfo, reply, action, function_names[reply->function], request);
}

STOCK_FUNCTION(begin_payment, 5, ACCESS_WRITE)
{
	OrderRequest request = {.payment_ref = arg_optional_name(ARG(1, "payment_ref"))};

	request.duration_us = arg_duration_or(ARG(2, "pay_within"), DURATION_DEADLINE, 0);
	request.shop = ARG_SHOP_AT(3);
	request.retry = arg_bool_or(ARG(4, "retry"), false);
	act(fcinfo, reply, order_begin_payment, request);
}

STOCK_FUNCTION(fail_payment, 3, ACCESS_WRITE)
{
	act(fcinfo, reply, order_fail_payment,
		(OrderRequest){.payment_ref = arg_optional_name(ARG(1, "payment_ref"))});
}

STOCK_FUNCTION(confirm_payment, 4, ACCESS_WRITE)
{
	OrderRequest request = {.payment_ref = arg_name(ARG(1, "payment_ref"))};

	request.shop = ARG_SHOP_AT(2);
	request.revive = arg_bool_or(ARG(3, "revive"), false);
	act(fcinfo, reply, order_confirm_payment, request);
}

STOCK_FUNCTION(defer_payment, 2, ACCESS_WRITE)
{
	act(fcinfo, reply, order_defer_payment, (OrderRequest){0});
}

STOCK_FUNCTION(resolve_payment, 3, ACCESS_WRITE)
{
	act(fcinfo, reply, order_resolve_payment,
		(OrderRequest){.payment_ref = arg_name(ARG(1, "payment_ref"))});
}

STOCK_FUNCTION(cancel_order, 4, ACCESS_WRITE)
{
	act(fcinfo, reply, order_cancel,
		(OrderRequest){.reason = arg_reason(ARG(1, "reason")),
					   .force = arg_bool_or(ARG(2, "force"), false)});
}

STOCK_FUNCTION(extend_order, 3, ACCESS_WRITE)
{
	act(fcinfo, reply, order_extend,
		(OrderRequest){.duration_us = arg_duration(ARG(1, "ttl"), DURATION_DEADLINE)});
}

STOCK_FUNCTION(amend_order, 5, ACCESS_WRITE)
{
	OrderRequest request = {.lines = arg_lines(ARG(1, "lines"))};

	request.idempotency_key = arg_optional_name(ARG(2, "idempotency_key"));
	request.shop = ARG_SHOP_AT(3);
	request.paid = arg_bool_or(ARG(4, "paid"), false);
	act_as(fcinfo, reply, order_amend, request.paid ? "amend_order+paid" : "amend_order", request);
}

STOCK_FUNCTION(review_order, 3, ACCESS_WRITE)
{
	act(fcinfo, reply, order_review,
		(OrderRequest){.approve = DatumGetBool(arg_value(ARG(1, "approve")))});
}

STOCK_FUNCTION(move_order, 4, ACCESS_WRITE)
{
	OrderRequest request = {.location = arg_sku(ARG(1, "location"))};

	if (!PG_ARGISNULL(2))
		request.lines = arg_lines(ARG(2, "lines"));
	act(fcinfo, reply, order_relocate, request);
}

/* The lines at this position, and the key and the shop that follow them */
static OrderRequest
read_parcel(FunctionCallInfo fcinfo, int lines)
{
	OrderRequest request = {0};

	if (!PG_ARGISNULL(lines))
		request.lines = arg_lines(ARG(lines, "lines"));
	request.idempotency_key = arg_parcel_key(ARG(lines + 1, "idempotency_key"), request.lines);
	request.shop = ARG_SHOP_AT(lines + 2);
	return request;
}

STOCK_FUNCTION(ship, 6, ACCESS_WRITE)
{
	OrderRequest request = read_parcel(fcinfo, 1);

	request.location = arg_location(ARG(4, "location"));
	request.occurred_at = arg_occurred_at(ARG(5, "occurred_at"));
	act(fcinfo, reply, order_ship, request);
}

STOCK_FUNCTION(cancel_lines, 5, ACCESS_WRITE)
{
	OrderRequest request = read_parcel(fcinfo, 1);

	request.reason = arg_reason(ARG(4, "reason"));
	act(fcinfo, reply, order_cancel_lines, request);
}

STOCK_FUNCTION(return_lines, 7, ACCESS_WRITE)
{
	OrderRequest request = read_parcel(fcinfo, 2);

	request.restock = DatumGetBool(arg_value(ARG(1, "restock")));
	request.location = arg_location(ARG(5, "location"));
	request.occurred_at = arg_occurred_at(ARG(6, "occurred_at"));
	act_as(fcinfo, reply, order_return_lines,
		   request.restock ? "return_lines+restock" : "return_lines", request);
}

STOCK_FUNCTION(expire_orders, 1, ACCESS_WRITE)
{
	int64 most = arg_limit_or(ARG(0, "max_orders"), DEFAULT_EXPIRIES);

	reply->result = Int64GetDatum(expiry_sweep(most));
	reply_count(reply, ACCEPTED);
}
