// What each request does.  A route answers [HTTP status, JSON body].

import { createHmac, timingSafeEqual } from "node:crypto";
import { stock } from "./db.js";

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

// A refusal is a row.  Any word but ok is one, also a word that is new to this code.
function answer(receipt) {
  if (receipt.ok) return [receipt.replayed ? 200 : 201, receipt];
  return [receipt.outcome === "unknown_order" ? 404 : 409, receipt];
}

// The browser makes the key, so that it too can send the request again.  A real shop
// takes the buyer from its login, not from the body.
async function placeOrder(body) {
  const { orderKey, buyer, lines } = parseObject(body);
  return answer(await stock.placeCart({ orderKey, buyer, lines }));
}

// Without a ref, a call would mean whichever payment is in progress.
function payment({ orderKey, paymentRef }) {
  if (!paymentRef) throw new HttpError(400, "paymentRef is missing");
  return { orderKey, paymentRef };
}

// Comes before the buyer is sent to the gateway, so that the order cannot expire there.
async function beginPayment(body) {
  return answer(await stock.beginPayment({ ...payment(parseObject(body)), payWithin: "30 min" }));
}

const WEBHOOK_CALLS = new Map([
  ["payment.succeeded", (args) => stock.confirmPayment(args)],
  ["payment.failed", (args) => stock.failPayment(args)],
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
  const call = WEBHOOK_CALLS.get(message.type);
  if (!call) return [200, { ignored: true }];

  const receipt = await call(payment(message));
  return [receipt.outcome === "unknown_order" ? 404 : 200, receipt];
}

export const routes = new Map([
  ["POST /orders", placeOrder],
  ["POST /payments", beginPayment],
  ["POST /webhook", webhook],
]);
