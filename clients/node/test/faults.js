// Lost answers, and an event consumer whose handler fails.
"use strict";

const assert = require("node:assert/strict");
const { inShop } = require("./support.js");

/** The next statement that matches commits, and its caller hears only that the connection broke. */
function loseAnswer(pool, pattern) {
  let lost = false;
  pool.around = async (send, text) => {
    const result = await send();
    if (lost || !pattern.test(text)) return result;
    lost = true;
    throw new Error("Connection terminated unexpectedly");
  };
}

inShop("a call with a key is sent again", { A: 10 }, async ({ client, pool }) => {
  const heard = [];
  const stock = client({ onRetry: (error) => heard.push(error) });
  for (const [name, pattern, args] of [
    ["placeOrder", /place_batch/, { orderKey: "o", sku: "A" }],
    ["decrement", /decrement/, { sku: "A", idempotencyKey: "d" }],
    ["beginPayment", /begin_payment/, { orderKey: "o", paymentRef: "p" }],
  ]) {
    loseAnswer(pool, pattern);
    const { ok, replayed } = await stock[name](args);
    assert.deepEqual([name, ok, replayed], [name, true, true]);
  }
  assert.equal(heard.length, 3);
  assert.equal(await stock.available({ sku: "A" }), 8n);
});

inShop("no other is", { A: 10 }, async ({ stock, client, pool, begin }) => {
  const connection = await begin(pool);
  for (const call of [
    () => stock.decrement({ sku: "A" }),
    () => stock.failPayment({ orderKey: "o" }),
    () => stock.acquireLease({ name: "job", ttl: 60 }),
    () => client({ retryForMs: 0 }).placeOrder({ orderKey: "late", sku: "A" }),
    () => stock.placeOrder({ orderKey: "o", sku: "A" }, connection),
  ]) {
    loseAnswer(pool, /stock\./);
    await assert.rejects(call, /Connection terminated/);
  }
  assert.equal(await stock.available({ sku: "A" }), 8n);
});

inShop("any call is tried again if it found no connection", { A: 10 }, async ({ t, stock, pool }) => {
  const refuse = () => Promise.reject(Object.assign(new Error("refused"), { code: "ECONNREFUSED" }));
  t.mock.method(pool, "connect", refuse, { times: 2 });
  assert.equal((await stock.decrement({ sku: "A" })).available, 9n);
});

inShop("events are committed after their handler", { A: 10 }, async ({ stock, shop, value }) => {
  const backlog = () => value("SELECT backlog::int FROM stock.subscribers WHERE shop = $1", shop);
  await value("SELECT stock.subscribe('s', '{placed}', $1)", shop);
  await stock.placeOrder({ orderKey: "o", sku: "A" });

  const stop = new AbortController();
  const tries = [
    () => Promise.reject(new Error("the mailer is down")),
    (connection) => connection.query("SELECT 1 / 0").catch(() => {}),
    async (connection) => {
      const { rows } = await connection.query("SELECT pg_backend_pid() AS pid");
      await value("SELECT pg_terminate_backend($1, 60000)", rows[0].pid);
    },
    () => stop.abort(),
  ];
  const seen = [];
  const errors = [];
  const options = { subscriber: "s", signal: stop.signal, idleMs: 1, onError: (error) => errors.push(error.message) };
  await stock.consume(options, async ({ id, kind, orderKey, detail }, connection) => {
    await stock.decrement({ sku: "A" }, connection);
    seen.push([typeof id, kind, orderKey, detail.lines[0].sku, await backlog()]);
    await tries.shift()(connection);
  });

  assert.deepEqual(seen, Array(4).fill(["bigint", "placed", "o", "A", 1]));
  assert.equal(errors.length, 3);
  assert.match(errors.join(), /mailer is down,a statement of the handler failed/);
  assert.equal(await backlog(), 0);
  assert.equal(await stock.available({ sku: "A" }), 8n, "the handler's own write happened once");
});

inShop("an idle consumer stops when told to", {}, async ({ stock }) => {
  await stock.consume({ subscriber: "s", signal: AbortSignal.timeout(50), idleMs: 2 ** 30 }, assert.fail);
});
