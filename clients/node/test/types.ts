// Never run.  The type checker must accept this file, errors where they are expected included.

import pg from "pg";
import { Stock, type Refusal, type Status } from "../index.js";

export async function use(pool: pg.Pool, lone: pg.Client) {
  const stock = new Stock(pool, { shop: "acme" });
  const connection = await pool.connect();

  const receipt = await stock.placeOrder({ orderKey: "o", sku: "A", quantity: 2n, buyer: null });
  if (receipt.ok) receipt.status satisfies Status;
  else receipt.outcome satisfies Refusal;
  // @ts-expect-error no such outcome
  if (receipt.outcome === "sold_out") return;

  await stock.placeCart({ orderKey: "o", lines: [{ sku: "A", quantity: "2" }], locations: ["north"] }, connection);
  (await stock.available({ sku: "A" }, lone)) satisfies bigint | null;
  const lease = await stock.acquireLease({ name: "job", ttl: 5 });
  if (lease.ok) await stock.releaseLease({ name: "job", token: lease.token });
  await stock.consume({ subscriber: "s" }, async (event, transaction) => {
    await stock.deferPayment({ orderKey: event.orderKey ?? "" }, transaction);
  });

  // @ts-expect-error a SKU is a string
  await stock.placeOrder({ orderKey: "o", sku: 1 });
  // @ts-expect-error no such argument
  await stock.placeOrder({ orderKey: "o", sku: "A", shopp: "x" });
  // @ts-expect-error needs a transaction
  await stock.lockItem({ sku: "A" });
  // @ts-expect-error a pool is no transaction
  await stock.lockItem({ sku: "A" }, pool);
  // @ts-expect-error needs a pool
  new Stock(lone);
}
