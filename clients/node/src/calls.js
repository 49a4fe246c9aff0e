// The SQL functions: their parameters, their results, and when they may be sent twice.
// The type checker holds this table to index.d.ts.
"use strict";

const { flag, listOf, number, numberOrText, record, text, time, whole } = require("./arguments.js");

/** @import { Signatures } from "../index.js" */
/** @import { Fields, Kind } from "./arguments.js" */

/**
 * @template Args
 * @typedef {object} Call
 * @property {{ [Name in keyof Args]-?: Kind }} takes
 * @property {(keyof Args & string)[]} needs
 * @property {(fields: Fields) => boolean} repeatable  if it is not known whether the first try committed
 * @property {string} [columns]  if not all as they are
 * @property {"rows" | "value"} [gives]  if not one row
 * @property {true} [inTransaction]  if it would be useless or harmful by itself
 */

const always = () => true;
const never = () => false;
/** @param {Fields} fields */
const withKey = (fields) => "idempotency_key" in fields;
/** Without a ref, or with `retry`, a repeat could act on the buyer's next attempt. @param {Fields} fields */
const withRef = (fields) => "payment_ref" in fields && !fields.retry;

const orderKey = text;
const duration = numberOrText;
const context = record({ ip: text, address: text, registeredAt: time, spend: numberOrText, tags: listOf(text) }, []);
const lines = listOf(record({ sku: text, quantity: whole }, ["sku", "quantity"]));
const terms = { buyer: text, ttl: duration, saleKey: text, context, locations: listOf(text), split: flag };
const cart = { orderKey, lines, ...terms };
const parcel = { orderKey, lines, idempotencyKey: text };
const place = { location: text, occurredAt: time };
const taking = { sku: text, quantity: whole, idempotencyKey: text, reason: text, location: text };

/** @param {string} column */
const inSeconds = (column) => `extract(epoch FROM ${column})::float8 AS ${column}`;

/** @type {{ [Name in keyof Signatures]: Call<Signatures[Name][0]> }} */
const CALLS = {
  placeOrder: {
    takes: { orderKey, sku: text, quantity: whole, ...terms },
    needs: ["orderKey", "sku"],
    repeatable: always,
  },
  placeCart: { takes: cart, needs: ["orderKey", "lines"], repeatable: always },
  placeBatch: {
    takes: { orders: listOf(record(cart, ["orderKey", "lines"])) },
    needs: ["orders"],
    repeatable: always,
    gives: "rows",
  },
  amendOrder: { takes: { ...parcel, paid: flag }, needs: ["orderKey", "lines"], repeatable: withKey },
  extendOrder: { takes: { orderKey, ttl: duration }, needs: ["orderKey", "ttl"], repeatable: always },
  cancelOrder: { takes: { orderKey, reason: text, force: flag }, needs: ["orderKey"], repeatable: always },
  moveOrder: { takes: { orderKey, location: text, lines }, needs: ["orderKey", "location"], repeatable: always },

  beginPayment: {
    takes: { orderKey, paymentRef: text, payWithin: duration, retry: flag },
    needs: ["orderKey"],
    repeatable: withRef,
  },
  failPayment: { takes: { orderKey, paymentRef: text }, needs: ["orderKey"], repeatable: withRef },
  confirmPayment: {
    takes: { orderKey, paymentRef: text, revive: flag },
    needs: ["orderKey", "paymentRef"],
    repeatable: always,
  },
  deferPayment: { takes: { orderKey }, needs: ["orderKey"], repeatable: always },
  resolvePayment: { takes: { orderKey, paymentRef: text }, needs: ["orderKey", "paymentRef"], repeatable: always },

  ship: { takes: { ...parcel, ...place }, needs: ["orderKey"], repeatable: withKey },
  cancelLines: { takes: { ...parcel, reason: text }, needs: ["orderKey"], repeatable: withKey },
  returnLines: { takes: { ...parcel, ...place, restock: flag }, needs: ["orderKey", "restock"], repeatable: withKey },

  decrement: {
    takes: { ...taking, ...place, expectedVersion: whole, force: flag },
    needs: ["sku"],
    repeatable: withKey,
  },
  decrementCas: { takes: { ...taking, maxAttempts: whole, retryFor: duration }, needs: ["sku"], repeatable: withKey },
  lockItem: { takes: { sku: text }, needs: ["sku"], repeatable: never, inTransaction: true },

  acquireLease: { takes: { name: text, ttl: duration, wait: duration }, needs: ["name", "ttl"], repeatable: never },
  renewLease: {
    takes: { name: text, token: whole, ttl: duration },
    needs: ["name", "token", "ttl"],
    repeatable: always,
  },
  // A repeat would answer not_holder, as if the lease had run out.
  releaseLease: { takes: { name: text, token: whole }, needs: ["name", "token"], repeatable: never },
  rateLimit: {
    takes: { key: text, rate: number, burst: whole },
    needs: ["key", "rate"],
    repeatable: never,
    columns: `allowed, ${inSeconds("retry_after")}`,
  },
  takeEvents: {
    takes: { subscriber: text, maxEvents: whole },
    needs: ["subscriber"],
    repeatable: never,
    gives: "rows",
    inTransaction: true,
  },

  available: { takes: { sku: text }, needs: ["sku"], repeatable: always, gives: "value" },
  availability: {
    takes: { skus: listOf(text), locations: listOf(text) },
    needs: [],
    repeatable: always,
    gives: "rows",
  },
  saleStatus: {
    takes: { saleKey: text },
    needs: ["saleKey"],
    repeatable: always,
    columns: `phase, server_time, starts_at, ends_at, ${inSeconds("starts_in")}, remaining`,
  },
};

module.exports = { CALLS };
