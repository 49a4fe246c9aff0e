// Decides which orders share a batch, and when it is sent.
//
// An order never waits for company.  It leaves at the end of the event loop's turn, unless its
// shop has as many batches running as it may.  Those that arrive meanwhile form the next batch.
// Orders that meet a lock are set aside, so that the shop's batches never wait for long.
"use strict";

const { queueFull } = require("./errors.js");
const { Siding } = require("./siding.js");

/** @import { Options } from "../index.js" */
/** @import { Batches, Order } from "./batch.js" */

/** @typedef {{ queue: Order[], batches: number, sent: number }} Shop  `sent` is the orders in its running batches. */
/** @typedef {Required<Pick<Options, "maxPending" | "maxBatch" | "concurrency" | "lockWaitMs">>} Limits */

// A statement costs as much as several orders, so fewer than this are not shared out.
const SMALLEST_SHARE = 32;

class Gatherer {
  #batches;
  #limits;
  #siding;
  #accepted = 0;
  /** Those that have orders queued or running @type {Map<string, Shop>} */
  #shops = new Map();
  /** The names of those to look at when this turn ends @type {Set<string>} */
  #due = new Set();

  /** @param {Batches} batches @param {Limits} limits */
  constructor(batches, limits) {
    this.#batches = batches;
    this.#limits = limits;
    this.#siding = new Siding(batches, limits, (name, order) => this.#enqueue(name, order));
  }

  /** @param {string} name @param {Order} order */
  add(name, order) {
    // Blocked items leave half of the room to the others.
    const room = this.#limits.maxPending / (this.#siding.suspects(name, order) ? 2 : 1);
    if (this.#accepted - this.#batches.answered >= room) throw queueFull();
    this.#accepted++;
    this.#enqueue(name, order);
  }

  /** @param {string} name @param {Order} order */
  #enqueue(name, order) {
    if (this.#siding.divert(name, order)) return;
    let shop = this.#shops.get(name);
    if (shop === undefined) this.#shops.set(name, (shop = { queue: [], batches: 0, sent: 0 }));
    if (shop.queue.push(order) === 1) this.#schedule(name);
  }

  /** @param {string} name */
  #schedule(name) {
    if (this.#due.size === 0) setImmediate(() => this.#dispatch());
    this.#due.add(name);
  }

  #dispatch() {
    const { concurrency, maxBatch } = this.#limits;
    const due = this.#due;
    this.#due = new Set();
    for (const name of due) {
      const shop = this.#shops.get(name);
      if (shop === undefined) continue;
      // With equal shares, the server works on one batch while this process handles another's answers.
      const share = Math.max(SMALLEST_SHARE, Math.ceil((shop.queue.length + shop.sent) / concurrency));
      while (shop.queue.length > 0 && shop.batches < concurrency) {
        const orders = shop.queue
          .splice(0, Math.min(share, maxBatch))
          .filter((each) => !this.#siding.divert(name, each));
        if (orders.length > 0) void this.#run(name, shop, orders);
      }
      if (shop.batches === 0) this.#shops.delete(name);
    }
  }

  /** @param {string} name @param {Shop} shop @param {Order[]} orders */
  async #run(name, shop, orders) {
    shop.batches++;
    shop.sent += orders.length;
    const blocked = await this.#batches.place(name, orders, { ms: this.#limits.lockWaitMs, timeouts: 0 });
    shop.batches--;
    shop.sent -= orders.length;
    this.#siding.takeBlocked(name, blocked.orders);
    this.#schedule(name);
  }
}

module.exports = { Gatherer };
