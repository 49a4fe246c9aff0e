// Decides which orders share a batch, and when it is sent.
//
// An order never waits for company.  It leaves at the end of the event loop's turn, unless its
// shop has as many batches running as it may.  Those that arrive meanwhile form the next batch.
//
// A batch waits as a whole, and the server does not say for which item.  So its wait is short,
// and when that runs out its orders are set aside in lanes, one for each set of items.  While a
// lane is blocked, new orders with any of its items go to lanes too, which keeps the shop's batches
// free of them.  Each lane gets a brief try, and most pass.  The others take turns to wait.
// Trying and waiting have a few connections each, however many items are blocked.
"use strict";

const { queueFull } = require("./errors.js");

/** @import { Options } from "../index.js" */
/** @import { Batches, Order } from "./batch.js" */

/**
 * @typedef {object} Shop  Exists while it has unanswered orders.
 * @property {string} name
 * @property {Order[]} queue
 * @property {number} batches  running
 * @property {number} sent  orders in those
 * @property {Map<string, Lane>} lanes  by their items
 * @property {Map<string, number>} suspects  the SKUs of blocked lanes, and in how many each is
 */
/** @typedef {{ shop: Shop, id: string, skus: string[], queue: Order[], timeouts: number }} Lane */
/** @typedef {{ lanes: Set<Lane>, running: number, waitMs: () => number }} Stage */
/** @typedef {Required<Pick<Options, "maxPending" | "maxBatch" | "concurrency" | "lockWaitMs">>} Limits */

// A statement costs as much as several orders, so fewer than this are not shared out.
const SMALLEST_SHARE = 16;
const CONNECTIONS_PER_STAGE = 2;
const BRIEF_WAIT_MS = 10;
// In about this time, every waiting lane has had its turn.
const ROUND_MS = 1000;

class Gatherer {
  #batches;
  #limits;
  #accepted = 0;
  /** @type {Map<string, Shop>} */
  #shops = new Map();
  /** Those to look at when this turn ends @type {Set<Shop>} */
  #due = new Set();
  /** @type {Stage} */
  #trying = { lanes: new Set(), running: 0, waitMs: () => BRIEF_WAIT_MS };
  /** @type {Stage} */
  #waiting = {
    lanes: new Set(),
    running: 0,
    waitMs: () => Math.max(BRIEF_WAIT_MS, Math.ceil(ROUND_MS / (1 + this.#waiting.lanes.size))),
  };

  /** @param {Batches} batches @param {Limits} limits */
  constructor(batches, limits) {
    this.#batches = batches;
    this.#limits = limits;
  }

  /** @param {string} shopName @param {Order} order */
  add(shopName, order) {
    let shop = this.#shops.get(shopName);
    // Blocked items leave half of the room to the others.
    const room = shop && isSuspect(shop, order) ? this.#limits.maxPending / 2 : this.#limits.maxPending;
    if (this.#accepted - this.#batches.answered >= room) throw queueFull();

    if (shop === undefined) {
      shop = { name: shopName, queue: [], batches: 0, sent: 0, lanes: new Map(), suspects: new Map() };
      this.#shops.set(shopName, shop);
    }
    this.#accepted++;
    this.#route(shop, order);
    this.#schedule(shop);
  }

  /** @param {Shop} shop @param {Order} order */
  #route(shop, order) {
    (isSuspect(shop, order) ? this.#laneOf(shop, order) : shop).queue.push(order);
  }

  /** @param {Shop} shop */
  #schedule(shop) {
    if (this.#due.size === 0) setImmediate(() => this.#dispatch());
    this.#due.add(shop);
  }

  #dispatch() {
    const { concurrency, maxBatch } = this.#limits;
    for (const shop of this.#due) {
      // With equal shares, the server works on one batch while this process handles another's answers.
      const share = Math.max(SMALLEST_SHARE, Math.ceil((shop.queue.length + shop.sent) / concurrency));
      while (shop.queue.length > 0 && shop.batches < concurrency) {
        void this.#runBatch(shop, shop.queue.splice(0, Math.min(share, maxBatch)));
      }
      if (shop.batches === 0 && shop.lanes.size === 0) this.#shops.delete(shop.name);
    }
    this.#due.clear();

    for (const stage of [this.#trying, this.#waiting]) {
      for (const lane of stage.lanes) {
        if (stage.running === CONNECTIONS_PER_STAGE) break;
        stage.lanes.delete(lane);
        void this.#runLane(stage, lane);
      }
    }
  }

  /** @param {Shop} shop @param {Order[]} orders */
  async #runBatch(shop, orders) {
    shop.batches++;
    shop.sent += orders.length;
    const blocked = await this.#batches.place(shop.name, orders, { ms: this.#limits.lockWaitMs, timeouts: 0 });
    shop.batches--;
    shop.sent -= orders.length;

    if (blocked.orders.length > 0) {
      for (const order of blocked.orders) {
        const lane = this.#laneOf(shop, order);
        lane.queue.push(order);
        if (lane.timeouts === 0) noteTimeout(lane);
      }
      for (const order of shop.queue.splice(0)) this.#route(shop, order);
    }
    this.#schedule(shop);
  }

  /** @param {Shop} shop @param {Order} order */
  #laneOf(shop, order) {
    const skus = [...new Set(order.document.lines.map((line) => line.sku.trim()))].sort();
    const id = skus.join("\0");
    let lane = shop.lanes.get(id);
    if (lane === undefined) {
      lane = { shop, id, skus, queue: [], timeouts: 0 };
      shop.lanes.set(id, lane);
      const hopeless = skus.some((sku) => (shop.lanes.get(sku)?.timeouts ?? 0) > 1);
      (hopeless ? this.#waiting : this.#trying).lanes.add(lane);
    }
    return lane;
  }

  /** @param {Stage} stage @param {Lane} lane */
  async #runLane(stage, lane) {
    const { shop, timeouts } = lane;
    const orders = lane.queue.splice(0, this.#limits.maxBatch);
    // While a cart waits for one item, it holds units of others.
    const ms = Math.min(stage.waitMs(), lane.skus.length > 1 ? this.#limits.lockWaitMs : Infinity);
    stage.running++;
    const blocked = await this.#batches.place(shop.name, orders, { ms, timeouts });
    stage.running--;

    if (blocked.orders.length > 0) {
      lane.queue = this.#rejectOverdue(blocked.orders.concat(lane.queue), blocked.error);
      noteTimeout(lane);
    }
    if (blocked.orders.length > 0 && lane.queue.length > 0) this.#waiting.lanes.add(lane);
    else this.#close(lane);
    this.#schedule(shop);
  }

  /** Returns the others. @param {Order[]} orders @param {unknown} error */
  #rejectOverdue(orders, error) {
    const now = performance.now();
    const overdue = orders.filter(({ deadline }) => deadline <= now);
    this.#batches.reject(overdue, error);
    return orders.filter(({ deadline }) => deadline > now);
  }

  /** @param {Lane} lane */
  #close(lane) {
    lane.shop.lanes.delete(lane.id);
    if (lane.timeouts > 0) countSuspects(lane, -1);
    for (const order of lane.queue) this.#route(lane.shop, order);
  }
}

/** @param {Shop} shop @param {Order} order */
function isSuspect({ suspects }, order) {
  return suspects.size > 0 && order.document.lines.some((line) => suspects.has(line.sku.trim()));
}

/** @param {Lane} lane */
function noteTimeout(lane) {
  if (lane.timeouts++ === 0) countSuspects(lane, 1);
}

/** @param {Lane} lane @param {number} change */
function countSuspects({ shop, skus }, change) {
  for (const sku of skus) {
    const count = (shop.suspects.get(sku) ?? 0) + change;
    if (count > 0) shop.suspects.set(sku, count);
    else shop.suspects.delete(sku);
  }
}

module.exports = { Gatherer };
