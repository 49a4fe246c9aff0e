/*
 * locations.c
 *		The SQL functions of sql/parts/25_locations.sql.
 */
#include "postgres.h"

#include "api/documents.h"
#include "api/entry.h"
#include "domain/levels/inbound.h"

STOCK_FUNCTION(set_location, 4, ACCESS_WRITE)
{
	const char *name = arg_sku(ARG(0, "location"));
	int32 priority = PG_GETARG_INT32(1);
	bool sellable = PG_GETARG_BOOL(2);

	reply_verdict(reply, location_set(ARG_SHOP(), name, PG_ARGISNULL(1) ? NULL : &priority,
									  PG_ARGISNULL(2) ? NULL : &sellable));
}

static InboundRequest
read_request(FunctionCallInfo fcinfo)
{
	InboundRequest request = {.inbound_key = arg_name(ARG(0, "inbound_key"))};

	request.shop = ARG_SHOP();
	return request;
}

STOCK_FUNCTION(expect_inbound, 5, ACCESS_WRITE)
{
	InboundRequest request = read_request(fcinfo);

	request.lines = arg_inbound_lines(ARG(1, "lines"));
	request.location = arg_location(ARG(2, "location"));
	request.due_at = arg_optional_time(ARG(3, "due_at"));
	reply_verdict(reply, inbound_open(&request));
}

STOCK_FUNCTION(send_transfer, 7, ACCESS_WRITE)
{
	InboundRequest request = read_request(fcinfo);
	Argument destination = ARG(3, "to_location");

	request.lines = arg_inbound_lines(ARG(1, "lines"));
	request.from_location = arg_sku(ARG(2, "from_location"));
	request.location = arg_sku(destination);
	if (strcmp(request.location, request.from_location) == 0)
		reject(flaw_of(ERRCODE_INVALID_PARAMETER_VALUE, "must differ from from_location"),
			   &destination.path);
	request.due_at = arg_optional_time(ARG(4, "due_at"));
	request.occurred_at = arg_occurred_at(ARG(5, "occurred_at"));
	reply_verdict(reply, inbound_open(&request));
}

STOCK_FUNCTION(receive_inbound, 6, ACCESS_WRITE)
{
	InboundRequest request = read_request(fcinfo);

	if (!PG_ARGISNULL(1))
		request.lines = arg_inbound_lines(ARG(1, "lines"));
	request.idempotency_key = arg_parcel_key(ARG(2, "idempotency_key"), request.lines);
	request.location = arg_location(ARG(3, "location"));
	request.occurred_at = arg_occurred_at(ARG(4, "occurred_at"));
	reply_verdict(reply, inbound_receive(&request));
}

STOCK_FUNCTION(close_inbound, 3, ACCESS_WRITE)
{
	InboundRequest request = read_request(fcinfo);

	request.reason = arg_reason(ARG(1, "reason"));
	reply_verdict(reply, inbound_close(&request));
}
