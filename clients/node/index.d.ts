// The interface.  Each call is the SQL function of the same name in snake case, and so are its
// arguments and columns.  The JSON in `detail` keeps the names that it has in SQL.

/** A whole number.  A `number` that may have lost digits is refused. */
export type Whole = number | bigint | `${bigint}`;
/** Seconds, or interval text such as "15 min" */
export type Duration = number | string;

export interface Line {
  sku: string;
  quantity: Whole;
}

export interface Context {
  ip?: string | null;
  address?: string | null;
  registeredAt?: Date | string | null;
  spend?: number | string | null;
  tags?: readonly string[] | null;
}

/** Optional arguments, for which null and undefined select the default */
type Maybe<T> = { [Name in keyof T]?: T[Name] | null };
type Keyed = Maybe<{ idempotencyKey: string }>;
type OfOrder = { orderKey: string };
type Terms = Maybe<{
  buyer: string;
  ttl: Duration;
  saleKey: string;
  context: Context;
  locations: readonly string[];
  split: boolean;
}>;
type Parcel = OfOrder & Keyed & Maybe<{ lines: readonly Line[] }>;
type Place = Maybe<{ location: string; occurredAt: Date | string }>;
type Taking = { sku: string; quantity?: Whole } & Keyed & Maybe<{ reason: string; location: string }>;

export type Cart = OfOrder & { lines: readonly Line[] } & Terms;

export type Status = "pending" | "paying" | "paid" | "cancelled";

/** A newer server may answer other words.  They are refusals too. */
export type Refusal =
  | "already_cancelled"
  | "already_paid"
  | "archived"
  | "backordered"
  | "blocked"
  | "duplicate_payment"
  | "ended"
  | "exceeds_order"
  | "expired"
  | "held"
  | "in_review"
  | "insufficient"
  | "key_conflict"
  | "late_payment"
  | "limit_reached"
  | "location_required"
  | "not_eligible"
  | "not_holder"
  | "not_in_sale"
  | "not_paid"
  | "not_sellable"
  | "not_started"
  | "nothing_due"
  | "outdated_payment"
  | "payment_in_progress"
  | "rate_limited"
  | "sale_only"
  | "sale_sold_out"
  | "stale_payment"
  | "unknown_location"
  | "unknown_order"
  | "unknown_sale"
  | "unknown_sku"
  | "version_conflict";
export type Outcome = "ok" | Refusal;

/** A quantity here is at most 10^15, which a `number` holds exactly. */
export interface Detail {
  sku?: string;
  location?: string;
  short?: { sku: string; requested: number; available: number }[];
  sources?: { sku: string; location: string; quantity: number; backordered: number }[];
  contended?: boolean;
  counted?: boolean;
  fact?: string;
  retry_after?: number;
  [name: string]: unknown;
}

type Answer<Always, IfOk = {}> = Always & (({ ok: true; outcome: "ok" } & IfOk) | { ok: false; outcome: Refusal });

export type Receipt = Answer<
  { replayed: boolean; orderKey: string; status: Status | null; expiresAt: Date | null; detail: Detail | null },
  { status: Status }
>;
export type Change = Answer<{
  replayed: boolean;
  available: bigint | null;
  version: bigint | null;
  attempts: number | null;
  detail: Detail | null;
}>;
export type Lease = Answer<{ token: bigint | null; expiresAt: Date | null }, { token: bigint }>;

export interface Availability {
  sku: string;
  state: "unknown_sku" | "archived" | "sale_only" | "in_stock" | "backorder" | "out_of_stock";
  available: bigint | null;
  backorderable: bigint | null;
  dueAt: Date | null;
}

export interface SaleStatus {
  phase: "unknown" | "upcoming" | "live" | "sold_out" | "ended";
  serverTime: Date;
  startsAt: Date | null;
  endsAt: Date | null;
  /** Seconds */
  startsIn: number | null;
  remaining: bigint | null;
}

export interface StockEvent {
  id: bigint;
  at: Date;
  kind:
    | "placed"
    | "amended"
    | "in_review"
    | "paying"
    | "payment_failed"
    | "paid"
    | "late_payment"
    | "duplicate_payment"
    | "outdated_payment"
    | "cancelled"
    | "shipped"
    | "lines_cancelled"
    | "returned"
    | "shortfall"
    | "backorder_filled"
    | "low_stock"
    | "out_of_stock"
    | "back_in_stock";
  orderKey: string | null;
  sku: string | null;
  detail: Detail & {
    buyer?: string | null;
    lines?: { sku: string; quantity: number }[];
    payment_ref?: string;
    reason?: string | null;
    restock?: boolean;
    shortfall?: number;
    available?: number;
  };
}

/** Each call's arguments, besides `shop`, and its result */
export interface Signatures {
  placeOrder: [OfOrder & { sku: string; quantity?: Whole } & Terms, Receipt];
  placeCart: [Cart, Receipt];
  placeBatch: [{ orders: readonly Cart[] }, Receipt[]];
  amendOrder: [OfOrder & { lines: readonly Line[] } & Keyed & Maybe<{ paid: boolean }>, Receipt];
  extendOrder: [OfOrder & { ttl: Duration }, Receipt];
  cancelOrder: [OfOrder & Maybe<{ reason: string; force: boolean }>, Receipt];
  moveOrder: [OfOrder & { location: string } & Maybe<{ lines: readonly Line[] }>, Receipt];

  beginPayment: [OfOrder & Maybe<{ paymentRef: string; payWithin: Duration; retry: boolean }>, Receipt];
  failPayment: [OfOrder & Maybe<{ paymentRef: string }>, Receipt];
  confirmPayment: [OfOrder & { paymentRef: string } & Maybe<{ revive: boolean }>, Receipt];
  deferPayment: [OfOrder, Receipt];
  resolvePayment: [OfOrder & { paymentRef: string }, Receipt];

  ship: [Parcel & Place, Receipt];
  cancelLines: [Parcel & Maybe<{ reason: string }>, Receipt];
  returnLines: [Parcel & Place & { restock: boolean }, Receipt];

  decrement: [Taking & Place & Maybe<{ expectedVersion: Whole; force: boolean }>, Change];
  decrementCas: [Taking & Maybe<{ maxAttempts: number; retryFor: Duration }>, Change];
  lockItem: [{ sku: string }, Change];

  acquireLease: [{ name: string; ttl: Duration } & Maybe<{ wait: Duration }>, Lease];
  renewLease: [{ name: string; token: Whole; ttl: Duration }, Lease];
  releaseLease: [{ name: string; token: Whole }, Lease];
  /** `retryAfter` is in seconds. */
  rateLimit: [{ key: string; rate: number } & Maybe<{ burst: number }>, { allowed: boolean; retryAfter: number }];
  takeEvents: [{ subscriber: string } & Maybe<{ maxEvents: Whole }>, StockEvent[]];

  available: [{ sku: string }, bigint | null];
  availability: [Maybe<{ skus: readonly string[]; locations: readonly string[] }>, Availability[]];
  saleStatus: [{ saleKey: string }, SaleStatus];
}

/** What is used of a `pg.Client` or `pg.PoolClient` */
export interface Connection {
  query(query: any, values?: any[]): Promise<any>;
  escapeLiteral(text: string): string;
}

/** What is used of a `pg.Pool` */
export interface Pool {
  readonly totalCount: number;
  connect(): Promise<PooledConnection>;
  listenerCount(event: "error"): number;
  on(event: "error", listener: () => void): unknown;
}

export interface PooledConnection extends Connection {
  release(destroy?: boolean): void;
  on(event: "error", listener: () => void): unknown;
  off(event: "error", listener: () => void): unknown;
}

export interface Options {
  /** For calls that name none.  Default "default". */
  shop?: string;
  /** How long after a call it is still tried again.  Default 10,000. */
  retryForMs?: number;
  /** Hears of each error after which a statement is sent again, except a wait for an item. */
  onRetry?: (error: Error) => void;
  /** Gathered orders that may be unanswered at once.  Default 10,000. */
  maxPending?: number;
  /** Orders in one statement.  Default 250. */
  maxBatch?: number;
  /** Batches of one shop that run at once.  Default 4. */
  concurrency?: number;
  /** How long a batch waits for a lock before it is taken apart.  Default 100. */
  lockWaitMs?: number;
}

export interface ConsumeOptions {
  subscriber: string;
  shop?: string;
  /** Ends the loop, once the present transaction is over. */
  signal?: AbortSignal;
  /** Events in one transaction, all of which come again if one fails.  Default 1. */
  maxEvents?: number;
  /** The pause after an error, or when there are no events.  Default 250. */
  idleMs?: number;
  /** Hears of a handler that failed and of a lost connection.  Default `console.error`. */
  onError?: (error: unknown) => void;
}

export type Handler = (event: StockEvent, connection: Connection) => unknown;

type Arguments<Name extends keyof Signatures> = Signatures[Name][0] & { shop?: string };

/** With a connection, a call is part of its transaction, and is neither gathered nor retried. */
type Calls = {
  [Name in keyof Signatures]: Name extends "lockItem" | "takeEvents"
    ? (args: Arguments<Name>, connection: Connection) => Promise<Signatures[Name][1]>
    : (args: Arguments<Name>, connection?: Connection) => Promise<Signatures[Name][1]>;
};

export interface Stock extends Calls {}
export class Stock {
  constructor(pool: Pool, options?: Options);

  /** Hands events to `handler` in a transaction, which commits when the handler has finished. */
  consume(options: ConsumeOptions, handler: Handler): Promise<void>;
}

/** Whether the same call may succeed later: a lost connection, a timeout, a deadlock or a full queue */
export function isTransient(error: unknown): boolean;
