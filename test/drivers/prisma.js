// test/t/612_drivers.pl puts the guide's lines in place of GUIDE.

import { PrismaPg } from "@prisma/adapter-pg";
import { PrismaClient } from "./generated/index.js";

const prisma = new PrismaClient({ adapter: new PrismaPg({}) });
// GUIDE

const show = (name, call) =>
  call.then(
    (result) => console.log(`${name}:`, result),
    (error) => console.log(`${name}:`, error.message.match(/Failed to deserialize/)?.[0] ?? error.message),
  );
await show("interval", prisma.$queryRaw`SELECT * FROM stock.rate_limit('once', 0.001)`);
await show("afterwards", prisma.$queryRaw`SELECT allowed FROM stock.rate_limit('once', 0.001)`);
await show("void", prisma.$queryRaw`SELECT stock.reset_stats()`);
await show("executed", prisma.$executeRaw`SELECT stock.reset_stats()`);
await show("bigint", prisma.$queryRaw`SELECT stock.available('TEE')`);
await prisma.$disconnect();
