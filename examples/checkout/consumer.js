// Acts on events after they have committed.  The lines that it prints stand where a
// shop calls its mailer and its gateway.

import { stock } from "./db.js";

// A crash between the action and COMMIT delivers the event again, so pass the mailer
// event.id, and the gateway payment_ref, as their idempotency key.
export async function handleEvent({ kind, orderKey, detail }, connection) {
  switch (kind) {
    case "paid":
      console.log(`mail: order ${orderKey} is paid`);
      break;
    case "cancelled":
      console.log(`mail: order ${orderKey} is cancelled (${detail.reason})`);
      break;
    case "late_payment":
    case "duplicate_payment":
      console.log(`refund: payment ${detail.payment_ref} of order ${orderKey}`);
      await stock.resolvePayment({ orderKey, paymentRef: detail.payment_ref }, connection);
      break;
  }
}
