// PGHOST, PGPORT, PGUSER, PGPASSWORD and PGDATABASE say where to connect.

import pg from "pg";
import { Stock } from "pg-stock";

export const pool = new pg.Pool({ connectionTimeoutMillis: 5000 });
export const stock = new Stock(pool, {
  onRetry: (error) => console.error(`retrying: ${error.message}`),
});
