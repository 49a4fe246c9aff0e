// What each request does.  A route answers [HTTP status, JSON body].

import { createHmac, timingSafeEqual } from "node:crypto";
import { call } from "./db.js";

export class HttpError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

function parseObject(body) {
  let value;
  try {
    value = JSON.parse(body);
  } catch (error) {
    throw new HttpError(400, `the body is not JSON: ${error.message}`);
  }
  if (value?.constructor !== Object) throw new HttpError(400, "the body must be a JSON object");
  return value;
}

// pg would quietly turn an object or an array into text.
function text(fields, name) {
  if (typeof fields[name] !== "string") throw new HttpError(400, `${name} must be a string`);
  return fields[name];
}

// A refusal is a row.  Any word but ok is one, also a word that is new to this code.
function answer(receipt) {
  if (receipt.ok) return [receipt.replayed ? 200 : 201, receipt];
  return [receipt.outcome === "unknown_order" ? 404 : 409, receipt];
}

// The client makes the key, so that it too can send the request again.  A real shop
// takes the buyer from its login, not from the body.
async function placeOrder(body) {
  const order = parseObject(body);
  return answer(
    await call("SELECT * FROM stock.place_cart($1, $2, buyer => $3)", [
      text(order, "order_key"),
      JSON.stringify(order.lines), // pg sends a bare array as a PostgreSQL array
      text(order, "buyer"),
    ]),
  );
}

// Comes before the buyer is sent to the gateway, so that the order cannot expire there.
async function beginPayment(body) {
  const payment = parseObject(body);
  return answer(
    await call("SELECT * FROM stock.begin_payment($1, $2, pay_within => $3)", [
      text(payment, "order_key"),
      text(payment, "payment_ref"),
      "30 min",
    ]),
  );
}

const WEBHOOK_CALLS = new Map([
  ["payment.succeeded", "SELECT * FROM stock.confirm_payment($1, $2)"],
  ["payment.failed", "SELECT * FROM stock.fail_payment($1, $2)"],
]);

function isSigned(body, signature = "") {
  const expected = createHmac("sha256", process.env.WEBHOOK_SECRET).update(body).digest();
  const given = Buffer.from(signature, "hex");
  return given.length === expected.length && timingSafeEqual(given, expected);
}

// Gateways repeat and reorder their messages, and both calls allow for that.  A refusal
// is acknowledged too: a late payment is now on record, and the consumer refunds it.
async function webhook(body, headers) {
  if (!isSigned(body, headers["x-signature"])) throw new HttpError(401, "bad signature");
  const message = parseObject(body);
  const sql = WEBHOOK_CALLS.get(message.type);
  if (!sql) return [200, { ignored: true }];

  const receipt = await call(sql, [text(message, "order_key"), text(message, "payment_ref")]);
  return [receipt.outcome === "unknown_order" ? 404 : 200, receipt];
}

export const routes = new Map([
  ["POST /orders", placeOrder],
  ["POST /payments", beginPayment],
  ["POST /webhook", webhook],
]);
