// Orders that are gathered into batches.
"use strict";

const assert = require("node:assert/strict");
const { isTransient } = require("..");
const { inShop, routed, times, until } = require("./support.js");

const outcomes = async (calls) => (await Promise.all(calls)).map((receipt) => receipt.outcome);
const isWaiting = (value) => () =>
  value("SELECT count(*) > 0 FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = current_database()");

inShop("one caller's order leaves in the same turn", { A: 5 }, async ({ t, stock, pool }) => {
  const connect = t.mock.method(pool, "connect");
  const order = stock.placeOrder({ orderKey: "o", sku: "A" });
  await new Promise(setImmediate);
  assert.equal(connect.mock.callCount(), 1);
  assert.equal((await order).outcome, "ok");
});

inShop("each caller gets its own receipt", { A: 150, B: 1000 }, async ({ stock, shop, batches, rows }) => {
  const receipts = await Promise.all(
    times(400, (i) =>
      i % 2
        ? stock.placeOrder({ orderKey: `o${i}`, sku: "A", ttl: 1000 + i })
        : stock.placeCart({ orderKey: `o${i}`, lines: [{ sku: i % 4 ? "B" : "none", quantity: 2n }], ttl: "1 day" }),
    ),
  );
  assert.ok(batches() < 40, `${batches()} statements`);

  const count = (outcome) => receipts.filter((receipt) => receipt.outcome === outcome).length;
  assert.deepEqual(["ok", "insufficient", "unknown_sku"].map(count), [250, 50, 100]);
  const stored = new Map(await rows("SELECT order_key, expires_at FROM stock.orders WHERE shop = $1", shop));
  receipts.forEach((receipt, i) => {
    assert.equal(receipt.orderKey, `o${i}`);
    assert.equal(receipt.ok, stored.has(`o${i}`));
    assert.deepEqual(receipt.expiresAt, stored.get(`o${i}`) ?? null);
  });
});

inShop(
  "a gathered order is the order that a connection would place",
  { A: 5 },
  async ({ stock, shop, begin, rows }) => {
    await rows(
      "SELECT stock.set_location('north', shop => $1), stock.increment('A', 5, shop => $1, location => 'north')",
      shop,
    );
    await rows("SELECT stock.set_sale('drop', '{A}', required_tags => '{vip}', shop => $1)", shop);
    const order = {
      orderKey: `'"\\ $1 é🛒`,
      sku: "A",
      quantity: "2",
      buyer: "b",
      saleKey: "drop",
      context: { tags: ["vip"], registeredAt: new Date(0) },
      locations: ["north"],
      split: false,
    };
    const receipt = await stock.placeOrder(order);
    assert.deepEqual(receipt.detail.sources, [{ sku: "A", location: "north", quantity: 2, backordered: 0 }]);
    assert.deepEqual(await stock.placeOrder(order, await begin()), { ...receipt, replayed: true });
  },
);

inShop("shops are kept apart", { A: 5 }, async ({ stock, shop, value }) => {
  const other = `${shop}'\\`;
  await value("SELECT stock.create_item('B', 5, $1)", other);
  const order = (sku, where) => stock.placeOrder({ orderKey: sku, sku, ...where });
  assert.deepEqual(await outcomes([order("A"), order("A", { shop: other }), order("B"), order("B", { shop: other })]), [
    "ok",
    "unknown_sku",
    "unknown_sku",
    "ok",
  ]);
});

inShop("a malformed order fails only itself", { A: 1000 }, async ({ stock }) => {
  const flaws = new Map([
    [0, [{ quantity: 0 }, /^lines\[0\].quantity must be above zero/]],
    [7, [{ ttl: "soon" }, /^ttl must be/]],
    [8, [{ context: { ip: "nowhere" } }, /^context.ip must be/]],
    [20, [{ buyer: "\ud800" }, /json/]],
    [33, [{ orderKey: "k".repeat(256) }, /^order_key must be at most/]],
    [41, [{ sku: 5 }, /^sku must be a string/]],
    [59, [{ shop: "" }, /^shop must not be empty/]],
  ]);
  const results = await Promise.allSettled(
    times(60, (i) => stock.placeOrder({ orderKey: `o${i}`, sku: "A", ...flaws.get(i)?.[0] })),
  );
  results.forEach(({ value, reason }, i) => {
    if (!flaws.has(i)) return assert.equal(value?.outcome, "ok", `order ${i}: ${reason}`);
    assert.match(reason.code, /^22/);
    assert.match(reason.message, flaws.get(i)[1]);
  });
  assert.equal(await stock.available({ sku: "A" }), 1000n - 53n);
});

// There are more blocked items than the pool has connections.
const HELD = times(12, (i) => `held${i}`);
const ITEMS = { A: 1000, Z: 1000, ...Object.fromEntries(HELD.map((sku) => [sku, 2])) };

inShop("items in an open transaction hold up no others", ITEMS, async ({ stock, begin }) => {
  const skus = routed ? HELD.slice(0, 2) : HELD; // each try through a router takes long
  const holder = await begin();
  await stock.placeCart({ orderKey: "holder", lines: skus.map((sku) => ({ sku, quantity: 2 })) }, holder);

  let answered = 0;
  const blocked = [
    ...skus.map((sku) => stock.placeOrder({ orderKey: sku, sku })),
    stock.placeCart({ orderKey: "cart", lines: ["A", "held0", "Z"].map((sku) => ({ sku, quantity: 1 })) }),
  ].map((order) => order.finally(() => answered++));

  for (const round of [1, 2]) {
    const others = times(20, (i) => stock.placeOrder({ orderKey: `${round}-${i}`, sku: i % 2 ? "A" : "Z" }));
    assert.deepEqual(await outcomes(others), Array(20).fill("ok"));
  }
  assert.equal(answered, 0);

  await holder.query("ROLLBACK");
  assert.deepEqual(await outcomes(blocked), Array(blocked.length).fill("ok"));
});

inShop("a blocked order gives up, or is refused at the commit", { A: 1 }, async ({ stock, client, begin, value }) => {
  const holder = await begin();
  await stock.placeOrder({ orderKey: "holder", sku: "A" }, holder);
  await assert.rejects(client({ retryForMs: 0 }).placeOrder({ orderKey: "hasty", sku: "A" }), (error) => {
    assert.equal(error.code, routed ? "57014" : "55P03");
    return isTransient(error);
  });

  const patient = stock.placeOrder({ orderKey: "patient", sku: "A" });
  await until(isWaiting(value));
  await holder.query("COMMIT");
  assert.equal((await patient).outcome, "insufficient");
});

inShop("a cart with a blocked item is not sent meanwhile", { A: 9, B: 9 }, async ({ stock, pool, begin }) => {
  const holder = await begin();
  await stock.lockItem({ sku: "B" }, holder);
  const single = stock.placeOrder({ orderKey: "single", sku: "B" });
  await until(() => pool.errors.filter(isTransient).length > 1);
  await new Promise(setImmediate);

  const cart = stock.placeCart({ orderKey: "cart", lines: ["A", "B"].map((sku) => ({ sku, quantity: 9 })) });
  // Had the cart been sent, this order would wait for it, or lose to it.
  assert.equal((await stock.placeOrder({ orderKey: "other", sku: "A" })).outcome, "ok");
  await holder.query("COMMIT");
  assert.deepEqual(await outcomes([single, cart]), ["ok", "insufficient"]);
});

inShop("a blocked cart does not hold up its other items", { A: 99, B: 9 }, async ({ stock, pool, begin }) => {
  const holder = await begin();
  await stock.lockItem({ sku: "B" }, holder);
  const cart = stock.placeCart({ orderKey: "cart", lines: ["A", "B"].map((sku) => ({ sku, quantity: 1 })) });
  await until(() => pool.errors.some(isTransient));

  for (const orderKey of ["first", "second"]) assert.ok((await stock.placeOrder({ orderKey, sku: "A" })).ok);
  await holder.query("COMMIT");
  assert.ok((await cart).ok);
});

inShop("the queue is bounded", { A: 100 }, async ({ client }) => {
  const stock = client({ maxPending: 10 });
  for (const round of [1, 2]) {
    const orders = times(15, (i) => stock.placeOrder({ orderKey: `${round}-${i}`, sku: "A" }));
    const heard = (await Promise.allSettled(orders)).map(({ value, reason }) => value?.outcome ?? reason.code);
    assert.deepEqual(heard, [...Array(10).fill("ok"), ...Array(5).fill("STOCK_QUEUE_FULL")]);
  }

  // An order that is answered has made room before its caller goes on.
  const order = (orderKey) => stock.placeOrder({ orderKey, sku: "A" });
  const twice = (i) => order(`x${i}`).then(() => order(`y${i}`));
  assert.deepEqual(await outcomes(times(10, twice)), Array(10).fill("ok"));
});

inShop("a blocked item does not fill the queue", { A: 100, B: 10 }, async ({ client, begin, pool }) => {
  const stock = client({ maxPending: 10 });
  const holder = await begin();
  await stock.lockItem({ sku: "A" }, holder);
  const blocked = times(5, (i) => stock.placeOrder({ orderKey: `a${i}`, sku: "A" }));
  await until(() => pool.errors.some(isTransient));

  await assert.rejects(stock.placeOrder({ orderKey: "a5", sku: "A" }), isTransient);
  assert.equal((await stock.placeOrder({ orderKey: "b", sku: "B" })).outcome, "ok");
  await holder.query("COMMIT");
  assert.deepEqual(await outcomes(blocked), Array(5).fill("ok"));
});

inShop("it works on any session, and leaves no timeout there", { A: 100 }, async ({ stock, pool, begin }) => {
  const order = async (orderKey) => assert.equal((await stock.placeOrder({ orderKey, sku: "A" })).outcome, "ok");
  const settings = "SELECT current_setting('lock_timeout') || current_setting('statement_timeout') AS both";
  await order("first");
  const session = await begin(pool);
  assert.equal((await session.query(settings)).rows[0].both, "00");

  // Behind a pooler, the session that the last order used is now taken.
  await order("second");
  const next = await pool.connect();
  await next.query("DEALLOCATE ALL");
  next.release();
  await order("third");
});
