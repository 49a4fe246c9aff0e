// test/t/612_drivers.pl puts the guide's lines in place of GUIDE.

import postgres from "postgres";

const sql = postgres();
// GUIDE

const show = (name, call) =>
  call.then(
    ([row]) => console.log(`${name}:`, row),
    (error) => console.log(`${name}:`, error.code),
  );
await show(
  "stringified",
  sql`SELECT * FROM stock.place_cart('twice', ${JSON.stringify([{ sku: "MUG", quantity: 1 }])})`,
);
await show("undefined", sql`SELECT * FROM stock.place_order('undefined', 'MUG', buyer => ${undefined})`);
await show("bigint", sql`SELECT stock.available('TEE')`);
await sql.end();
