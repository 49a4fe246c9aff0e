// Acts on events after they have committed.  The lines that it prints stand where a
// shop calls its mailer and its gateway.

import { setTimeout as sleep } from "node:timers/promises";
import { inTransaction } from "./db.js";

const IDLE_MS = 250;

// A crash between the action and COMMIT delivers the event again, so pass the mailer
// event.id, and the gateway payment_ref, as their idempotency key.
async function handle(client, event) {
  switch (event.kind) {
    case "paid":
      console.log(`mail: order ${event.order_key} is paid`);
      break;
    case "cancelled":
      console.log(`mail: order ${event.order_key} is cancelled (${event.detail.reason})`);
      break;
    case "late_payment":
    case "duplicate_payment":
      console.log(`refund: payment ${event.detail.payment_ref} of order ${event.order_key}`);
      await client.query("SELECT * FROM stock.resolve_payment($1, $2)", [
        event.order_key,
        event.detail.payment_ref,
      ]);
      break;
  }
}

// One event a transaction, so that a failure repeats no other event's action.
async function takeOne(client) {
  const { rows } = await client.query("SELECT * FROM stock.take_events('checkout', 1)");
  if (rows.length > 0) await handle(client, rows[0]);
  return rows.length > 0;
}

export async function consume(signal) {
  while (!signal.aborted) {
    try {
      if (await inTransaction(takeOne)) continue;
    } catch (error) {
      console.error(`consumer: ${error.message}`);
    }
    await sleep(IDLE_MS);
  }
}
