// The event consumer.  Taking an event deletes it, so the transaction that takes it commits
// only after the handler.  If anything fails before that, the event comes again.
"use strict";

const { setTimeout: sleep } = require("node:timers/promises");
const { isTransient } = require("./errors.js");
const { ignore, withConnection } = require("./pool.js");

/** @import { Connection, ConsumeOptions, Handler, Pool, StockEvent } from "../index.js" */
/** @typedef {(connection: Connection) => Promise<StockEvent[]>} Take */

/** Returns whether there were events. @param {Connection} connection @param {Take} take @param {Handler} handler */
async function handleSome(connection, take, handler) {
  await connection.query("BEGIN");
  try {
    const events = await take(connection);
    for (const event of events) await handler(event, connection);

    const { command } = await connection.query("COMMIT");
    if (command !== "COMMIT") throw new Error("a statement of the handler failed, so its events will come again");
    return events.length > 0;
  } catch (error) {
    await connection.query("ROLLBACK");
    throw error;
  }
}

/** @param {Pool} pool @param {Take} take @param {Handler} handler @param {Omit<ConsumeOptions, "subscriber">} options */
async function consume(pool, take, handler, { signal, idleMs = 250, onError = console.error }) {
  while (!signal?.aborted) {
    let handling = false;
    /** @type {Handler} */
    const noted = (event, connection) => {
      handling = true;
      return handler(event, connection);
    };

    try {
      if (await withConnection(pool, (connection) => handleSome(connection, take, noted))) continue;
    } catch (error) {
      // Waiting will not mend a missing privilege, or make a router give events.
      if (!handling && !isTransient(error)) throw error;
      onError(error);
    }
    await sleep(idleMs, undefined, { signal }).catch(ignore);
  }
}

module.exports = { consume };
