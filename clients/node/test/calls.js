// The typed calls.
"use strict";

const assert = require("node:assert/strict");
const pg = require("pg");
const { Stock } = require("..");
const { snakeCase } = require("../src/arguments.js");
const { CALLS } = require("../src/calls.js");
const { inShop, routed } = require("./support.js");

const one = (quantity) => [{ sku: "A", quantity }];

inShop("every function and parameter of the level sell has its call", {}, async ({ rows }) => {
  const functions = await rows(`
    SELECT proname::text, proargnames[:pronargs] FROM pg_proc
    WHERE pronamespace = 'stock'::regnamespace AND has_function_privilege('checkout', oid, 'EXECUTE')
      AND 'shop' = ANY (proargnames[:pronargs])`);
  const known = new Map(Object.entries(CALLS).map(([name, call]) => [snakeCase(name), call.takes]));

  assert.ok(functions.length > 20);
  for (const [name, parameters] of functions) {
    const taken = ["shop", ...Object.keys(known.get(name) ?? {}).map(snakeCase)];
    assert.deepEqual([name, ...parameters.filter((parameter) => !taken.includes(parameter))], [name]);
  }
});

inShop("an order's life", { A: 10 }, async ({ stock, shop, value }) => {
  await value(
    "SELECT stock.set_location('north', shop => $1), stock.increment('A', 5, shop => $1, location => 'north')",
    shop,
  );
  const steps = [
    ["placeCart", { lines: one(2), buyer: null, ttl: undefined, locations: ["default"] }, "ok pending"],
    ["amendOrder", { lines: one(4), idempotencyKey: "amend" }, "ok pending"],
    ["extendOrder", { ttl: 3600 }, "ok pending"],
    ["moveOrder", { location: "north" }, "ok pending"],
    ["beginPayment", { paymentRef: "p1", payWithin: "30 min" }, "ok paying"],
    ["cancelOrder", { reason: "bored" }, "payment_in_progress paying"],
    ["failPayment", { paymentRef: "p1" }, "ok pending"],
    ["confirmPayment", { paymentRef: "p2" }, "ok paid"],
    ["confirmPayment", { paymentRef: "p1" }, "duplicate_payment paid"],
    ["resolvePayment", { paymentRef: "p1" }, "ok paid"],
    ["ship", { lines: one(3), idempotencyKey: "parcel", location: "north" }, "ok paid"],
    ["cancelLines", { reason: "late" }, "ok paid"],
    ["returnLines", { restock: true, lines: one(1n), idempotencyKey: "back" }, "ok paid"],
  ];
  for (const [name, args, expected] of steps) {
    const { outcome, status, orderKey } = await stock[name]({ orderKey: "o", ...args });
    assert.equal(`${name} ${orderKey}: ${outcome} ${status}`, `${name} o: ${expected}`);
  }
  assert.equal(await stock.available({ sku: "A" }), 13n);

  const receipts = await stock.placeBatch({ orders: [1, 99].map((n) => ({ orderKey: `b${n}`, lines: one(n) })) });
  assert.deepEqual(
    receipts.map(({ outcome }) => outcome),
    ["ok", "insufficient"],
  );
  assert.deepEqual(receipts[1].detail.short, [{ sku: "A", requested: 99, available: 12 }]);
});

inShop("deferPayment and availability", { A: 10 }, async ({ t, stock, value }) => {
  if ((await value("SELECT count(*) FROM pg_proc WHERE proname IN ('defer_payment', 'availability')")) !== "2") {
    return t.skip("the server lacks them");
  }
  await stock.placeOrder({ orderKey: "o", sku: "A" });
  const { status, expiresAt } = await stock.deferPayment({ orderKey: "o" });
  assert.deepEqual([status, expiresAt], ["paying", null]);
  const [known, unknown] = await stock.availability({ skus: ["A", "B"] });
  assert.deepEqual(known, { sku: "A", state: "in_stock", available: 9n, backorderable: 0n, dueAt: null });
  assert.equal(unknown.state, "unknown_sku");
});

inShop("leases, rates and sales", { A: 10 }, async ({ stock, shop, value }) => {
  const { token } = await stock.acquireLease({ name: "job", ttl: 600 });
  assert.equal(typeof token, "bigint");
  assert.equal((await stock.acquireLease({ name: "job", ttl: 600, wait: 0 })).outcome, "held");
  assert.ok((await stock.renewLease({ name: "job", token, ttl: "1 h" })).expiresAt instanceof Date);
  assert.equal((await stock.releaseLease({ name: "job", token })).ok, true);

  const rate = { key: "k", rate: 0.001, burst: 1 };
  assert.deepEqual(await stock.rateLimit(rate), { allowed: true, retryAfter: 0 });
  const { allowed, retryAfter } = await stock.rateLimit(rate);
  assert.ok(!allowed && retryAfter > 0 && retryAfter <= 1000);

  await value(
    "SELECT stock.set_sale('drop', '{A}', starts_at => '2999-01-01 12:00:00.123456+05:30', shop => $1)",
    shop,
  );
  const { phase, serverTime, startsAt, startsIn, remaining } = await stock.saleStatus({ saleKey: "drop" });
  assert.deepEqual([phase, startsAt, remaining], ["upcoming", new Date("2999-01-01T06:30:00.123Z"), 10n]);
  assert.ok(Math.abs(startsIn - (startsAt - serverTime) / 1000) < 1);
});

inShop("quantities lose no digits", { A: 10 ** 15 }, async ({ stock, shop, value }) => {
  pg.types.setTypeParser(20, parseInt); // as many applications do
  await value(
    `SELECT FROM generate_series(1, 9) n, stock.set_location(n::text, shop => $1) l,
                 stock.increment('A', 1000000000000000, shop => $1, location => n || left(l.outcome, 0))`,
    shop,
  );
  const { available, version } = await stock.decrement({ sku: "A", quantity: 10n ** 14n + 1n, location: "1" });
  assert.equal(available, 9n * 10n ** 14n - 1n);
  const swap = await stock.decrementCas({ sku: "A", quantity: "2", location: "1", maxAttempts: 3, retryFor: 1 });
  assert.deepEqual([swap.version, swap.attempts], [version + 1n, 1]);
  assert.equal(await stock.available({ sku: "A" }), 99n * 10n ** 14n - 3n);
  assert.equal(await stock.available({ sku: "B" }), null);
  pg.types.setTypeParser(20, String);
});

inShop("bad arguments reach no server", {}, async ({ stock, client, pool }) => {
  const order = { orderKey: "o", sku: "A" };
  const cases = [
    [stock.placeOrder(), /argument of placeOrder must be an object/],
    [stock.placeOrder({ sku: "A" }), /orderKey is missing/],
    [stock.placeOrder({ ...order, shopp: "x" }), /shopp is not known/],
    [stock.placeOrder({ ...order, shop: undefined }), /shop must be a string/],
    [stock.placeOrder({ ...order, shop: "a\0b" }), /without NUL/],
    [stock.placeOrder({ ...order, quantity: undefined }), /quantity must be/],
    [stock.placeOrder({ ...order, quantity: 2 ** 53 }), /quantity must be a safe integer/],
    [stock.placeOrder({ ...order, ttl: NaN }), /ttl must be/],
    [stock.placeOrder({ ...order, context: { spend: 1n } }), /spend must be/],
    [stock.placeCart({ orderKey: "o", lines: [{ sku: "A" }] }), /quantity is missing from each of lines/],
    [stock.decrement({ sku: "A", "x => 1) --": 1 }), /is not known/],
    [stock.placeOrder(order, null), /must be the connection/],
    [stock.lockItem({ sku: "A" }), /must be the connection/],
    [stock.takeEvents({ subscriber: "s" }, pool), /must be the connection/],
  ];
  await Promise.all(cases.map(([call, message]) => assert.rejects(call, { code: "22023", message })));
  assert.deepEqual(pool.sent, []);

  assert.throws(() => new Stock(new pg.Client()), /needs a pg.Pool/);
  assert.throws(() => client({ maxBatch: 0 }), /maxBatch must be/);
  assert.throws(() => client({ shop: undefined }), /shop must be/);
  assert.throws(() => client({ shops: "a" }), /not an option/);
});

if (routed) {
  inShop("a router gives no events", {}, async ({ stock }) => {
    await assert.rejects(stock.consume({ subscriber: "s" }, assert.fail), { code: "0A000" });
  });
} else {
  inShop("with a connection, calls join its transaction", { A: 10 }, async ({ stock, pool, begin }) => {
    for (const [ending, left] of Object.entries({ ROLLBACK: 10n, COMMIT: 7n })) {
      const connection = await begin(pool);
      await stock.lockItem({ sku: "A" }, connection);
      await stock.placeOrder({ orderKey: "o", sku: "A" }, connection);
      await stock.placeCart({ orderKey: "c", lines: one(2) }, connection);
      assert.equal(await stock.available({ sku: "A" }, connection), 7n);
      assert.equal(await stock.available({ sku: "A" }), 10n);
      await connection.query(ending);
      assert.equal(await stock.available({ sku: "A" }), left);
    }
  });
}
