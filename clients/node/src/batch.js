// Sends orders as one place_batch statement whose wait for locks is bounded, and gives each
// its own answer.  A statement that fails places none of them, so its parts can be sent again.
"use strict";

const { codeOf, isTimeout, mayBeOneOrder } = require("./errors.js");
const { withRetries } = require("./pool.js");
const { types } = require("./statement.js");

/** @import { Connection, Options, Pool, Receipt } from "../index.js" */

/**
 * @typedef {object} Order
 * @property {{ order_key: string, lines: { sku: string }[] }} document  as place_batch takes it
 * @property {number} deadline  after which it is not tried again, by performance.now()
 * @property {(receipt: Receipt) => void} resolve
 * @property {(error: unknown) => void} reject
 */
/** @typedef {{ ms: number, timeouts: number }} Patience  For one lock, and how often it has run out */
/** @typedef {{ orders: Order[], error?: unknown }} Blocked  Orders whose wait ran out, still unanswered */

/**
 * Most orders of a batch get the same answer, which is sent once, with their positions.
 * @param {string} args
 */
const select = (args) =>
  "SELECT outcome, replayed, status, expires_at, detail::text, string_agg(ordinality::text, ',') " +
  `FROM stock.place_batch(${args}) WITH ORDINALITY GROUP BY 1, 2, 3, 4, 5`;

// An argument is worked out before the call, and the setting ends with the statement's transaction.
const DIRECT = select("$1, shop => CASE WHEN set_config('lock_timeout', $3, true) <> '' THEN $2 END");
// Sessions behind a pooler share names, so another text needs another name.
const DIRECT_NAME = "pg_stock_batch_1";

const IS_ROUTER = "SELECT FROM pg_catalog.pg_extension WHERE extname = 'stock_router'";
const ROUTED_WORK_MS = 250;

class Batches {
  #pool;
  #onRetry;
  /** @type {boolean | undefined} */
  #routed;
  #prepares = true;
  /** How many orders have had their receipt or error */
  answered = 0;

  /** @param {Pool} pool @param {Options["onRetry"]} onRetry */
  constructor(pool, onRetry) {
    this.#pool = pool;
    this.#onRetry = onRetry;
  }

  /**
   * Answers all orders but those that it returns.  It never rejects.
   * @param {string} shop @param {Order[]} orders @param {Patience} patience
   * @returns {Promise<Blocked>}
   */
  async place(shop, orders, patience) {
    try {
      const json = JSON.stringify(orders.map((order) => order.document));
      const rules = { repeatable: true, deadline: orders[orders.length - 1].deadline, onRetry: this.#onRetry };
      resolve(orders, await withRetries(this.#pool, (to) => this.#send(to, shop, json, patience), rules));
      this.answered += orders.length;
    } catch (error) {
      if (isTimeout(error)) return { orders, error };
      if (orders.length > 1 && mayBeOneOrder(error)) return this.#placeHalves(shop, orders, patience);

      // To its caller, the order was never part of a list.
      if (error instanceof Error && mayBeOneOrder(error)) error.message = error.message.replace(/^orders\[0\]\./, "");
      this.reject(orders, error);
    }
    return { orders: [] };
  }

  /** @param {Order[]} orders @param {unknown} error */
  reject(orders, error) {
    for (const order of orders) order.reject(error);
    this.answered += orders.length;
  }

  /** @param {string} shop @param {Order[]} orders @param {Patience} patience @returns {Promise<Blocked>} */
  async #placeHalves(shop, orders, patience) {
    const middle = orders.length >> 1;
    const first = await this.place(shop, orders.slice(0, middle), patience);
    const rest = orders.slice(middle);
    if (first.orders.length > 0) return { orders: first.orders.concat(rest), error: first.error };
    return this.place(shop, rest, patience);
  }

  /**
   * @param {Connection} connection @param {string} shop @param {string} json @param {Patience} patience
   * @returns {Promise<any[][]>}
   */
  async #send(connection, shop, json, patience) {
    this.#routed ??= (await connection.query(IS_ROUTER)).rowCount > 0;
    if (this.#routed) return sendRouted(connection, shop, json, patience);

    const name = this.#prepares ? DIRECT_NAME : undefined;
    const values = [json, shop, `${patience.ms}`];
    try {
      return (await connection.query({ name, text: DIRECT, values, types, rowMode: "array" })).rows;
    } catch (error) {
      // The statement is missing or is there already: a pooler has changed the session.
      if (name === undefined || !/^(26000|42P05)$/.test(codeOf(error))) throw error;
      this.#prepares = false;
      return this.#send(connection, shop, json, patience);
    }
  }
}

/**
 * Only statement_timeout reaches a shard.  It must be set by an earlier statement, and two
 * statements in one message cannot have parameters.  It also counts the time spent working,
 * so each try is given longer.
 * @param {Connection} connection @param {string} shop @param {string} json @param {Patience} patience
 */
async function sendRouted(connection, shop, json, { ms, timeouts }) {
  const text =
    `SET LOCAL statement_timeout = ${ms + ROUTED_WORK_MS * (1 + timeouts)}; ` +
    select(`${connection.escapeLiteral(json)}, shop => ${connection.escapeLiteral(shop)}`);
  return (await connection.query({ text, types, rowMode: "array" }))[1].rows;
}

/** @param {Order[]} orders @param {any[][]} rows */
function resolve(orders, rows) {
  for (const [outcome, replayed, status, expiresAt, detail, positions] of rows) {
    for (const position of JSON.parse(`[${positions}]`)) {
      const order = orders[position - 1];
      const receipt = {
        ok: outcome === "ok",
        outcome,
        replayed,
        orderKey: order.document.order_key,
        status,
        expiresAt: expiresAt && new Date(expiresAt.getTime()),
        detail: detail && JSON.parse(detail),
      };
      order.resolve(/** @type {Receipt} */ (receipt));
    }
  }
}

module.exports = { Batches };
