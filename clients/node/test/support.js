// For the tests that test/t/610_client.pl runs.  The PG variables lead to a role with the level
// sell, by the way that ROUTE names.  SHARD leads straight to the data, as a superuser.
"use strict";

const { randomUUID } = require("node:crypto");
const { test } = require("node:test");
const { setTimeout: sleep } = require("node:timers/promises");
const pg = require("pg");
const { Stock } = require("..");

if (!process.env.SHARD) throw new Error("run this through test/t/610_client.pl");

const timeout = 1000 * (process.env.PG_TEST_TIMEOUT_DEFAULT ?? 180);

/** A pool that lists its statements and their errors, and lets a test stand between it and the server */
function watchedPool() {
  const pool = Object.assign(new pg.Pool(), { sent: [], errors: [], around: (send) => send() });
  pool.on("connect", (connection) => {
    const query = connection.query.bind(connection);
    connection.query = (what, values) => {
      const text = what.text ?? what;
      pool.sent.push(text);
      const result = pool.around(() => query(what, values), text);
      result.catch((error) => pool.errors.push(error));
      return result;
    };
  });
  return pool;
}

/** Runs a test in a new shop that has these items, and ends it with the audit. */
function inShop(name, items, body) {
  test(name, { timeout }, async (t) => {
    const shop = randomUUID();
    const pool = watchedPool();
    const shard = new pg.Pool(JSON.parse(process.env.SHARD));
    const transactions = [];
    t.after(() => {
      for (const connection of transactions) connection.release(true);
      void pool.end();
      void shard.end();
    });

    const rows = async (text, ...values) => (await shard.query({ text, values, rowMode: "array" })).rows;
    const value = async (...query) => (await rows(...query))[0]?.[0];
    async function begin(from = shard) {
      transactions.push(await from.connect());
      await transactions.at(-1).query("BEGIN");
      return transactions.at(-1);
    }
    const client = (options) => new Stock(pool, { shop, retryForMs: timeout, ...options });
    const batches = () => pool.sent.filter((text) => text.includes("place_batch")).length;

    await rows("SELECT FROM json_each_text($1), stock.create_item(key, value::bigint, $2)", items, shop);
    await body({ t, stock: client(), client, shop, pool, rows, value, begin, batches });
    const problems = await rows("SELECT * FROM stock.audit() WHERE shop = $1", shop);
    if (problems.length > 0) throw new Error(`the audit found ${JSON.stringify(problems)}`);
  });
}

async function until(condition) {
  const deadline = Date.now() + timeout;
  while (!(await condition())) {
    if (Date.now() > deadline) throw new Error(`timed out waiting for ${condition}`);
    await sleep(10);
  }
}

const times = (count, make) => Array.from({ length: count }, (_, i) => make(i));

module.exports = { inShop, routed: process.env.ROUTE === "router", times, until };
