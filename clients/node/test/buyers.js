// For test/t/611_client_crash.pl.  Buys until its input ends, then prints, as JSON, the
// keys that were ok, what else callers heard, and how many statements were sent again.
"use strict";

const pg = require("pg");
const { Stock } = require("..");

const pool = new pg.Pool({ application_name: "buyers" });
const report = { ok: [], other: [], retries: 0 };
const retryForMs = 1000 * (process.env.PG_TEST_TIMEOUT_DEFAULT ?? 180);
const stock = new Stock(pool, { retryForMs, onRetry: () => report.retries++ });

let open = true;
process.stdin.on("end", () => (open = false)).resume();

async function buy(_, buyer) {
  for (let n = 0; open; n++) {
    const orderKey = `${buyer}-${n}`;
    const heard = await stock.placeOrder({ orderKey, sku: "tee" }).then(({ outcome }) => outcome, String);
    if (heard === "ok") report.ok.push(orderKey);
    else report.other.push(heard);
    if (report.other.length > 100) open = false;
  }
}

Promise.all(Array.from({ length: 64 }, buy)).then(() => {
  console.log(JSON.stringify(report));
  return pool.end();
});
