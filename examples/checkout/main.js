// Starts the HTTP server, on loopback only, and the event consumer.

import { once } from "node:events";
import { createServer } from "node:http";
import { isTransient } from "pg-stock";
import { handleEvent } from "./consumer.js";
import { pool, stock } from "./db.js";
import { HttpError, routes } from "./routes.js";

const MAX_BODY_BYTES = 64 * 1024;

async function readBody(request) {
  const chunks = [];
  let size = 0;
  for await (const chunk of request) {
    size += chunk.length;
    if (size <= MAX_BODY_BYTES) chunks.push(chunk);
  }
  if (size > MAX_BODY_BYTES) throw new HttpError(413, "the body is too large");
  return Buffer.concat(chunks);
}

async function respond(request) {
  try {
    const route = routes.get(`${request.method} ${request.url}`);
    if (!route) throw new HttpError(404, "no such route");
    return await route(await readBody(request), request.headers);
  } catch (error) {
    if (error instanceof HttpError) return [error.status, { error: error.message }];
    // Class 22 is a malformed call, and its message names the argument.
    if (error.code?.startsWith("22")) return [400, { error: error.message }];
    console.error(error);
    if (isTransient(error)) return [503, { error: "send the same request again" }];
    return [500, { error: "internal error" }];
  }
}

if (!process.env.WEBHOOK_SECRET) {
  console.error("Set WEBHOOK_SECRET to the key that signs the gateway's messages.");
  process.exit(2);
}

const server = createServer(async (request, response) => {
  const [status, body] = await respond(request);
  response.writeHead(status, { "content-type": "application/json" });
  response.end(`${JSON.stringify(body)}\n`);
});
await once(server.listen(Number(process.env.PORT ?? 3000), "127.0.0.1"), "listening");
const { address, port } = server.address();
console.log(`listening on http://${address}:${port}`);

const stop = new AbortController();
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => stop.abort());
await stock.consume({ subscriber: "checkout", signal: stop.signal }, handleEvent);
server.close();
await once(server, "close");
await pool.end();
