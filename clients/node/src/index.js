// The class Stock: sends each call to the caller's connection, the gatherer or the pool.
"use strict";

const { record, text } = require("./arguments.js");
const { Batches } = require("./batch.js");
const { CALLS } = require("./calls.js");
const { consume } = require("./consume.js");
const { isTransient, malformed } = require("./errors.js");
const { Gatherer } = require("./gather.js");
const { ignore, withRetries } = require("./pool.js");
const { statement } = require("./statement.js");

/** @import { Connection, ConsumeOptions, Handler, Options, Pool, Receipt } from "../index.js" */
/** @import { Fields } from "./arguments.js" */
/** @import { Call } from "./calls.js" */

const DEFAULTS = { retryForMs: 10_000, maxPending: 10_000, maxBatch: 250, concurrency: 4, lockWaitMs: 100 };

const checkEvents = record({ ...CALLS.takeEvents.takes, shop: text }, CALLS.takeEvents.needs);

/** @param {Partial<typeof DEFAULTS>} given */
function withDefaults(given) {
  for (const [name, value] of Object.entries(given)) {
    const least = name === "retryForMs" ? 0 : 1;
    if (!Object.hasOwn(DEFAULTS, name)) throw malformed(`${name} is not an option`);
    if (!Number.isSafeInteger(value) || value < least) throw malformed(`${name} must be an integer from ${least}`);
  }
  return { ...DEFAULTS, ...given };
}

/** @param {any} value */
const isPool = (value) => typeof value?.totalCount === "number";

class Stock {
  #pool;
  #shop;
  #retryForMs;
  #onRetry;
  #gatherer;

  /** @param {Pool} pool @param {Options} options */
  constructor(pool, options = {}) {
    if (!isPool(pool)) throw malformed("Stock needs a pg.Pool; pass a connection to each call instead");
    const { shop, onRetry, ...given } = { shop: "default", ...options };
    const limits = withDefaults(given);
    text(shop, "shop");

    this.#pool = pool;
    this.#shop = shop;
    this.#retryForMs = limits.retryForMs;
    this.#onRetry = onRetry;
    this.#gatherer = new Gatherer(new Batches(pool, onRetry), limits);
    if (pool.listenerCount("error") === 0) pool.on("error", ignore);
  }

  static {
    for (const [name, call] of /** @type {[string, Call<any>][]} */ (Object.entries(CALLS))) {
      const check = record({ ...call.takes, shop: text }, call.needs);
      const gathers = name === "placeOrder" || name === "placeCart";
      const owner = `the argument of ${name}`;

      /** @this {Stock} @param {unknown} args @param {Connection} [connection] */
      const method = function (args, connection) {
        // Not async, which would cost each order a second promise.
        try {
          const fields = check(args, owner);
          return gathers && connection === undefined
            ? this.#gather(fields)
            : this.#send(name, call, fields, connection);
        } catch (error) {
          return Promise.reject(error);
        }
      };
      Object.defineProperty(this.prototype, name, { value: method, writable: true, configurable: true });
    }
  }

  /** @param {ConsumeOptions} options @param {Handler} handler */
  async consume({ signal, idleMs, onError, ...args }, handler) {
    if (typeof handler !== "function") throw malformed("consume needs a handler");
    const fields = { shop: this.#shop, max_events: 1, ...checkEvents(args, "the options of consume") };
    const take = statement("takeEvents", CALLS.takeEvents, fields);
    return consume(this.#pool, take, handler, { signal, idleMs, onError });
  }

  /** @param {Fields} fields @returns {Promise<Receipt>} */
  #gather(fields) {
    const { order_key, buyer, ttl, sale_key, context, locations, split } = fields;
    const lines = fields.lines ?? [{ sku: fields.sku, quantity: fields.quantity ?? "1" }];
    const document = { order_key, lines, buyer, ttl, sale_key, context, locations, split };
    const deadline = performance.now() + this.#retryForMs;

    return new Promise((resolve, reject) => {
      this.#gatherer.add(fields.shop ?? this.#shop, { document, deadline, resolve, reject });
    });
  }

  /** @param {string} name @param {Call<any>} call @param {Fields} fields @param {Connection} [connection] */
  #send(name, call, fields, connection) {
    const send = statement(name, call, { shop: this.#shop, ...fields });
    if (connection === undefined && !call.inTransaction) {
      const deadline = performance.now() + this.#retryForMs;
      return withRetries(this.#pool, send, { repeatable: call.repeatable(fields), deadline, onRetry: this.#onRetry });
    }
    if (typeof connection?.query !== "function" || isPool(connection)) {
      throw malformed(`the second argument of ${name} must be the connection of a transaction`);
    }
    return send(connection);
  }
}

module.exports = { Stock, isTransient };
