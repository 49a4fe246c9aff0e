// The connection pool, and retries that are safe because every call has a key.

import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";

const MAX_ATTEMPTS = 5;
const FIRST_BACKOFF_MS = 100;

// PGHOST, PGPORT, PGUSER, PGPASSWORD and PGDATABASE say where to connect.
export const pool = new pg.Pool({ max: 10, connectionTimeoutMillis: 5000 });

// A connection that breaks emits "error", which ends the process if nobody listens.
pool.on("connect", (client) => client.on("error", () => {}));
pool.on("error", (error) => console.error(`idle connection lost: ${error.message}`));

// A broken connection (no SQLSTATE, class 08, 57P0x), a serialization failure,
// a deadlock or a lock timeout.
export function isTransient(error) {
  return !(error instanceof pg.DatabaseError) || /^(08|57P0|40001|40P01|55P03)/.test(error.code);
}

// Runs one call as its own transaction and returns its row.  A connection that
// breaks leaves open whether the call committed, so the same call is sent again:
// it either happens now or is replayed.
export async function call(sql, parameters) {
  for (let attempt = 1; ; attempt++) {
    try {
      return (await pool.query(sql, parameters)).rows[0];
    } catch (error) {
      if (!isTransient(error) || attempt === MAX_ATTEMPTS) throw error;
      console.error(`retrying: ${error.message}`);
      await sleep(FIRST_BACKOFF_MS * 2 ** (attempt - 1) * (0.5 + Math.random()));
    }
  }
}

// pool.query takes any connection each time, so a transaction needs one of its own.
export async function inTransaction(work) {
  const client = await pool.connect();
  try {
    await client.query("BEGIN");
    const result = await work(client);
    await client.query("COMMIT");
    client.release();
    return result;
  } catch (error) {
    client.release(true); // closing the connection rolls back
    throw error;
  }
}
