// Usage: node callers.js SETTINGS
//
// Has many callers in one process place one order after the other, with stock's client or with
// ioredis.  It prints a line when it is warm, measures from the next line of its input until the
// input ends, and prints what it measured.  SETTINGS and that report are JSON.
"use strict";

const { once } = require("node:events");
const { setTimeout: sleep } = require("node:timers/promises");

const WARM_UP_MS = 1000;

const nineDigits = () => 1e8 + Math.floor(Math.random() * 9e8);
const newKey = () => `1${nineDigits()}${nineDigits()}`;

function stock({ connection, options, sku }) {
  const { Pool } = require("pg");
  const { Stock } = require("../../clients/node");
  const pool = new Pool(connection);
  const client = new Stock(pool, options);
  return {
    place: () => client.placeOrder({ orderKey: newKey(), sku }),
    isOk: (receipt) => receipt.ok,
    close: () => pool.end(),
  };
}

function redis({ path, connections, autoPipelining, script, item, ledger, sku, deadline }) {
  const Redis = require("ioredis");
  const clients = Array.from({ length: connections }, () => new Redis({ path, enableAutoPipelining: autoPipelining }));
  return {
    place: (caller) =>
      clients[caller % connections].evalsha(script, 3, `o:${newKey()}`, item, ledger, sku, 1, deadline),
    isOk: (answer) => answer === "ok",
    close: () => Promise.all(clients.map((client) => client.quit())),
  };
}

async function main(settings) {
  const { place, isOk, close } = { stock, redis }[settings.contender](settings);
  const latencies = [];
  let phase = "warming";
  let sold = 0;

  async function buy(_, caller) {
    while (phase !== "done") {
      const sent = performance.now();
      if (!isOk(await place(caller))) throw new Error("an order was refused");
      sold++;
      if (phase === "measuring") latencies.push(performance.now() - sent);
    }
  }
  const callers = Promise.all(Array.from({ length: settings.callers }, buy));

  await sleep(WARM_UP_MS);
  console.log("warm");
  const ended = once(process.stdin, "end");
  await Promise.race([once(process.stdin, "data"), ended]);
  phase = "measuring";
  const start = performance.now();
  const cpuBefore = process.cpuUsage();

  await ended;
  phase = "done";
  const seconds = (performance.now() - start) / 1000;
  const { user, system } = process.cpuUsage(cpuBefore);

  await callers;
  await close();
  console.log(JSON.stringify({ sold, seconds, cpu: user + system, latencies }));
}

main(JSON.parse(process.argv[2]));
