// Borrowing a connection, and trying again when that is safe.
"use strict";

const { setTimeout: sleep } = require("node:timers/promises");
const { isFromServer, isLost, isUndone } = require("./errors.js");

/** @import { Connection, Options, Pool } from "../index.js" */

const FIRST_PAUSE_MS = 20;
const LONGEST_PAUSE_MS = 1000;

/** A connection that breaks also emits "error", which ends the process if nobody listens. */
function ignore() {}

/**
 * @template T
 * @param {Pool} pool
 * @param {(connection: Connection) => Promise<T>} work  must leave no transaction open on a live connection
 */
async function withConnection(pool, work) {
  const connection = await pool.connect();
  let broken = false;
  connection.on("error", ignore);
  try {
    return await work(connection);
  } catch (error) {
    broken = !isFromServer(error);
    throw error;
  } finally {
    connection.release(broken);
    connection.off("error", ignore);
  }
}

/**
 * Runs a statement as a transaction of its own.  Once it has been sent, a lost connection
 * leaves open whether it committed, so only a repeatable one is sent again.
 * @template T
 * @param {Pool} pool
 * @param {(connection: Connection) => Promise<T>} send
 * @param {{ repeatable: boolean, deadline: number, onRetry: Options["onRetry"] }} rules
 */
async function withRetries(pool, send, { repeatable, deadline, onRetry }) {
  for (let pauseMs = FIRST_PAUSE_MS; ; pauseMs = Math.min(2 * pauseMs, LONGEST_PAUSE_MS)) {
    let sent = false;
    try {
      return await withConnection(pool, (connection) => {
        sent = true;
        return send(connection);
      });
    } catch (error) {
      const safe = isUndone(error) || (isLost(error) && (repeatable || !sent));
      if (!safe || performance.now() >= deadline) throw error;
      onRetry?.(/** @type {Error} */ (error));
    }
    await sleep(pauseMs * (0.5 + Math.random() / 2));
  }
}

module.exports = { ignore, withConnection, withRetries };
