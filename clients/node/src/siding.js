// Where orders go when their batch has timed out on a lock.
//
// A batch waits as a whole, and the server does not say for which item.  So it is split by item,
// each part gets a brief try, and a part that times out is split again.  Orders that time out by
// themselves become a lane: one for each set of items.  Lanes take turns to wait.  Trying and
// waiting have two connections each, however many items are blocked.
//
// A lane makes its items suspects, and new orders for those come here at once.  If the lane is of
// one item, they join it.  Carts do so without being sent, since a cart that waits holds units of
// its other items.  A cart's lane leaves open which item is to blame, so those orders get a try,
// and an item that passes one is cleared.
"use strict";

/** @import { Batches, Order } from "./batch.js" */
/** @import { Limits } from "./gather.js" */

/** @typedef {{ shop: string, orders: Order[] }} Part */
/** @typedef {Part & { skus: string[], parked: Order[], timeouts: number }} Lane */

const CONNECTIONS = 2;
const PARTS = 8;
const BRIEF_WAIT_MS = 10;
// In about this time, every lane has had its turn.
const ROUND_MS = 1000;

/** @param {Order} order */
const skusOf = (order) => [...new Set(order.document.lines.map((line) => line.sku.trim()))].sort();
/** @param {string} shop @param {string[]} skus */
const idOf = (shop, ...skus) => [shop, ...skus].join("\0");

class Siding {
  #batches;
  #limits;
  #giveBack;
  /** By the id of their items @type {Map<string, Lane>} */
  #lanes = new Map();
  /** The lane that suspects an item, by the item's id @type {Map<string, Lane>} */
  #suspects = new Map();
  #trying = { queue: /** @type {Part[]} */ ([]), running: 0 };
  #waiting = { queue: /** @type {Lane[]} */ ([]), running: 0 };

  /** @param {Batches} batches @param {Limits} limits @param {(shop: string, order: Order) => void} giveBack */
  constructor(batches, limits, giveBack) {
    this.#batches = batches;
    this.#limits = limits;
    this.#giveBack = giveBack;
  }

  /** @param {string} shop @param {Order} order */
  suspects(shop, order) {
    return (
      this.#suspects.size > 0 && order.document.lines.some(({ sku }) => this.#suspects.has(idOf(shop, sku.trim())))
    );
  }

  /** Takes the order if it has a suspect item, and returns whether it did. @param {string} shop @param {Order} order */
  divert(shop, order) {
    if (!this.suspects(shop, order)) return false;
    if (this.#join(shop, order)) return true;

    const last = this.#trying.queue.at(-1);
    if (last?.shop === shop && last.orders.length < this.#limits.maxBatch) last.orders.push(order);
    else this.#trying.queue.push({ shop, orders: [order] });
    this.#dispatch();
    return true;
  }

  /** Takes the orders of a statement that has timed out. @param {string} shop @param {Order[]} orders */
  takeBlocked(shop, orders) {
    if (orders.length === 0) return;
    /** @type {Map<string, Order[]>} */
    const alike = new Map();
    for (const order of orders) {
      const id = idOf(shop, ...skusOf(order));
      if (!alike.has(id)) alike.set(id, []);
      alike.get(id)?.push(order);
    }

    if (alike.size === 1) {
      for (const order of orders) if (!this.#join(shop, order)) this.#open(shop, order);
    } else {
      const sets = [...alike.values()];
      const size = Math.ceil(sets.length / PARTS);
      // First in the queue: the sooner the item is known, the fewer batches meet it.
      while (sets.length > 0) this.#trying.queue.unshift({ shop, orders: sets.splice(-size).flat() });
    }
    this.#dispatch();
  }

  /** Returns whether there was a lane for the order. @param {string} shop @param {Order} order */
  #join(shop, order) {
    const skus = skusOf(order);
    const list = this.#culprit(shop, skus)?.parked ?? this.#lanes.get(idOf(shop, ...skus))?.orders;
    list?.push(order);
    return list !== undefined;
  }

  /** The lane of one of a cart's items @param {string} shop @param {string[]} skus */
  #culprit(shop, skus) {
    return skus.length > 1 ? skus.map((sku) => this.#lanes.get(idOf(shop, sku))).find(Boolean) : undefined;
  }

  /** @param {string} shop @param {Order} order */
  #open(shop, order) {
    const skus = skusOf(order);
    const lane = { shop, skus, orders: [order], parked: [], timeouts: 1 };
    if (skus.length === 1 || !this.suspects(shop, order)) {
      for (const sku of skus) this.#suspects.set(idOf(shop, sku), lane);
    }
    this.#lanes.set(idOf(shop, ...skus), lane);
    this.#waiting.queue.push(lane);
  }

  /** @param {Lane} lane */
  #close(lane) {
    this.#lanes.delete(idOf(lane.shop, ...lane.skus));
    for (const id of lane.skus.map((sku) => idOf(lane.shop, sku))) {
      if (this.#suspects.get(id) === lane) this.#suspects.delete(id);
    }
    for (const order of [...lane.orders, ...lane.parked]) {
      if (!this.#join(lane.shop, order)) this.#giveBack(lane.shop, order);
    }
  }

  #dispatch() {
    this.#serve(this.#trying, (part) => this.#try(part));
    this.#serve(this.#waiting, (lane) => this.#wait(lane));
  }

  /** @template T @param {{ queue: T[], running: number }} stage @param {(next: T) => Promise<void>} work */
  #serve(stage, work) {
    while (stage.running < CONNECTIONS && stage.queue.length > 0) {
      stage.running++;
      void work(/** @type {T} */ (stage.queue.shift())).then(() => {
        stage.running--;
        this.#dispatch();
      });
    }
  }

  /** @param {Part} part */
  async #try({ shop, orders: all }) {
    const orders = all.filter((order) => !this.#join(shop, order));
    if (orders.length === 0) return;
    const blocked = await this.#batches.place(shop, orders, { ms: BRIEF_WAIT_MS, timeouts: 0 });
    if (blocked.orders.length > 0) return this.takeBlocked(shop, blocked.orders);

    for (const id of orders.flatMap(skusOf).map((sku) => idOf(shop, sku))) {
      if (!this.#lanes.has(id)) this.#suspects.delete(id);
    }
  }

  /** @param {Lane} lane */
  async #wait(lane) {
    if (this.#culprit(lane.shop, lane.skus)) return this.#close(lane);

    const turnMs = Math.max(BRIEF_WAIT_MS, ROUND_MS / this.#lanes.size);
    // A cart lets go of its other items before a batch that wants them times out.
    const ms = Math.ceil(lane.skus.length > 1 ? Math.min(turnMs, this.#limits.lockWaitMs / 2) : turnMs);
    const orders = lane.orders.splice(0, this.#limits.maxBatch);
    const blocked = await this.#batches.place(lane.shop, orders, { ms, timeouts: lane.timeouts++ });
    if (blocked.orders.length === 0) return this.#close(lane);

    lane.orders = this.#rejectOverdue([...blocked.orders, ...lane.orders], blocked.error);
    lane.parked = this.#rejectOverdue(lane.parked, blocked.error);
    if (lane.orders.length === 0) return this.#close(lane);
    this.#waiting.queue.push(lane);
  }

  /** Returns the others. @param {Order[]} orders @param {unknown} error */
  #rejectOverdue(orders, error) {
    const now = performance.now();
    const overdue = orders.filter(({ deadline }) => deadline <= now);
    this.#batches.reject(overdue, error);
    return orders.filter(({ deadline }) => deadline > now);
  }
}

module.exports = { Siding };
