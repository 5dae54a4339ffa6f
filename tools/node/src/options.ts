import type { Params } from "./values.js";

export interface ControlOptions {
  /** The deadline. It cannot exceed the handle's default timeout. */
  timeoutMs?: number | undefined;
  /** Cancels the query. A commit that is under way stands, so read the outcome. */
  signal?: AbortSignal | undefined;
  /** 32 hex digits; made for you unless given. Never use one twice. */
  queryId?: string | undefined;
  /** When to take contact for lost, cancel, and read the status. */
  transportTimeoutMs?: number | undefined;
}

export interface RowOptions {
  /** Rows as arrays, which keep columns of the same name apart. */
  arrays?: boolean | undefined;
  /** Every integer as a bigint. */
  bigints?: boolean | undefined;
}

export interface SqlOptions extends ControlOptions, RowOptions {
  params?: Params | undefined;
  /** Exceeding a limit is an error, never a truncation. */
  maxRows?: number | undefined;
  maxBytes?: number | undefined;
  readOnly?: boolean | undefined;
  /** All statements commit together. */
  atomic?: boolean | undefined;
  idempotencyKey?: string | undefined;
}

/** Options, or only the parameters by position. */
export type SqlArguments = SqlOptions | Extract<Params, readonly unknown[]>;

export interface PageOptions extends SqlOptions {
  /** 1,000 unless given. */
  pageRows?: number | undefined;
  pageBytes?: number | undefined;
  pageTokens?: number | undefined;
  /** The columns to keep. */
  projection?: readonly string[] | undefined;
}

export type PageArguments = PageOptions | Extract<Params, readonly unknown[]>;

export interface Statement {
  sql: string;
  params?: Params | undefined;
}

/** Those that can stand for many queries. */
export type SharedOptions = Omit<ControlOptions, "queryId">;

export interface TransactionOptions extends SharedOptions {
  /** `immediate` unless given, so that no write fails for a stale snapshot. */
  mode?: "immediate" | "deferred" | undefined;
}

export type Auth = { bearerToken: string } | { username: string; password: string };

export interface RemoteOptions {
  tenant?: string | undefined;
  auth?: Auth | undefined;
  /** PEM certificates to trust in place of the system's. */
  caFile?: string | undefined;
  /** The timeout of queries that give none, and the most that any can have. */
  defaultTimeoutMs?: number | undefined;
  transportTimeoutMs?: number | undefined;
}

export interface OpenOptions extends RemoteOptions {
  /** Make the data directory if it is missing. */
  create?: boolean | undefined;
  /** Fail, rather than start a private mgd. */
  noStart?: boolean | undefined;
  mgdPath?: string | undefined;
}
