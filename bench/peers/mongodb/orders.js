// Usage: node orders.js SOCKET CLIENTS ITEMS SECONDS
//
// Places orders in MongoDB transactions on new collections. Prints, as JSON, the
// latencies of the measured window and the counts that must agree afterwards.
const { randomUUID } = require("node:crypto");
const { setTimeout: sleep } = require("node:timers/promises");
const { MongoClient } = require("mongodb");

const UNITS = 1e9;
const WARM_UP_MS = 2000;
const WARM_UP_ORDERS = 200;
const FIRST_BACKOFF_MS = 500;
const MAX_BACKOFF_MS = 2000;
const DAY_MS = 86_400_000;
const DUPLICATE_KEY = 11000;
const DURABLE = { writeConcern: { w: "majority", j: true } };

async function becomePrimary(admin) {
  if (!(await admin.command({ hello: 1 })).setName) {
    await admin.command({ replSetInitiate: {} });
  }
  while (!(await admin.command({ hello: 1 })).isWritablePrimary) {
    await sleep(50);
  }
}

async function createShop(db, items) {
  await db.dropDatabase();
  await db.createCollection("orders");
  await db.createCollection("ledger");
  await db.collection("items").insertMany(
    Array.from({ length: items }, (_, n) => ({ _id: `sku-${n}`, available: UNITS, reserved: 0 })),
  );
}

// The driver's own withTransaction retries so soon that, on a hot document, the
// losers leave the winner no CPU.
async function inTransaction(session, work) {
  for (let backoffMs = FIRST_BACKOFF_MS; ; backoffMs = Math.min(2 * backoffMs, MAX_BACKOFF_MS)) {
    session.startTransaction(DURABLE);
    try {
      const result = await work();
      await session.commitTransaction();
      return result;
    } catch (error) {
      if (session.inTransaction()) {
        await session.abortTransaction();
      }
      if (!error.hasErrorLabel?.("TransientTransactionError")) {
        throw error;
      }
      await sleep(Math.random() * backoffMs);
    }
  }
}

// The item comes first, so a write conflict is found before any other work is
// done. The two inserts share one round trip.
async function placeOrder(client, session, key, sku, quantity) {
  const db = client.db("shop");
  const request = { _id: key, sku, quantity };
  const isRepeat = () => db.collection("orders").findOne(request);

  async function reserve() {
    const { matchedCount } = await db.collection("items").updateOne(
      { _id: sku, available: { $gte: quantity } },
      { $inc: { available: -quantity, reserved: quantity } },
      { session },
    );
    if (matchedCount === 0) {
      return (await isRepeat()) ? "ok" : "insufficient";
    }
    const at = new Date();
    const order = { ...request, status: "pending", at, expires: new Date(+at + DAY_MS) };
    await client.bulkWrite(
      [
        { namespace: "shop.orders", name: "insertOne", document: order },
        { namespace: "shop.ledger", name: "insertOne", document: { key, sku, quantity, at } },
      ],
      { session },
    );
    return "ok";
  }

  try {
    return await inTransaction(session, reserve);
  } catch (error) {
    if (error.writeErrors?.get(0)?.code !== DUPLICATE_KEY) {
      throw error;
    }
    return (await isRepeat()) ? "ok" : "key_conflict";
  }
}

async function total(collection, expression) {
  const group = { $group: { _id: null, sum: { $sum: expression } } };
  return (await collection.aggregate([group]).next())?.sum ?? 0;
}

async function measure(client, clients, items, seconds) {
  const db = client.db("shop");
  await createShop(db, items);

  const warmAt = performance.now() + WARM_UP_MS;
  let start = Infinity;
  let end = Infinity;
  const latencies = [];
  let sold = 0;

  async function buy(session) {
    while (performance.now() < end) {
      const sku = `sku-${Math.floor(Math.random() * items)}`;
      const sent = performance.now();
      if ((await placeOrder(client, session, randomUUID(), sku, 1)) === "ok") {
        sold += 1;
      }
      const answered = performance.now();
      if (start === Infinity && answered >= warmAt && sold >= WARM_UP_ORDERS) {
        start = answered;
        end = start + seconds * 1000;
      } else if (answered >= start && answered < end) {
        latencies.push(answered - sent);
      }
    }
  }
  await Promise.all(Array.from({ length: clients }, () => client.withSession(buy)));

  return {
    latencies,
    sold,
    gone: await total(db.collection("items"), { $subtract: [UNITS, "$available"] }),
    ordered: await total(db.collection("orders"), "$quantity"),
    entered: await total(db.collection("ledger"), "$quantity"),
  };
}

async function main(socket, ...sizes) {
  const [clients, items, seconds] = sizes.map(Number);
  const client = new MongoClient(`mongodb://${encodeURIComponent(socket)}`, {
    directConnection: true,
    maxPoolSize: clients,
    maxConnecting: clients,
  });
  try {
    await becomePrimary(client.db("admin"));
    console.log(JSON.stringify(await measure(client, clients, items, seconds)));
  } finally {
    await client.close();
  }
}

main(...process.argv.slice(2));
