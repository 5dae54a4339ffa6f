/** A parameter that is bound as REAL, even if it is a whole number. */
export class Real {
  constructor(readonly real: number) {}
}

/** TEXT that is not UTF-8, which no string can hold without loss. */
export class RawText {
  constructor(readonly bytes: Uint8Array) {}

  /** With U+FFFD for what is not UTF-8. */
  toString(): string {
    return new TextDecoder().decode(this.bytes);
  }
}

/** An integer is a number if that is exact, and otherwise a bigint. */
export type Value = null | number | bigint | string | Buffer | RawText;
export type Row = Record<string, Value>;

export type Param = Value | boolean | Uint8Array | Real;
/** By position, or by name without the `:`, `@` or `$`. */
export type Params = readonly Param[] | Readonly<Record<string, Param>>;

export interface Column {
  name: string;
  /** As declared. */
  type: string | null;
}

export interface Table<R = Row> {
  columns: Column[];
  rows: R[];
  rowsChanged: number;
  /** Null unless the statement inserted a row. */
  lastInsertRowid: number | bigint | null;
}

export type CancelOutcome =
  | "accepted"
  | "already_cancelling"
  | "too_late"
  | "already_finished"
  | "pre_cancelled"
  | "not_found";

/** What a query made durable. Null is "not known" or "has no value", and never "no". */
export interface Receipt {
  readonly queryId: string | null;
  /** Only `false` proves that nothing was committed. */
  readonly committed: boolean | null;
  readonly committedStatements: number | null;
  readonly lastCommitEpoch: bigint | null;
  readonly firstCommitStatementIndex: number | null;
  readonly lastCommitStatementIndex: number | null;
  readonly completedStatements: number | null;
  readonly statementIndex: number | null;
  /** The query has ended. */
  readonly terminal: boolean;
  readonly retryable: boolean;
  readonly status: string | null;
  readonly serverState: string | null;
  readonly cancelOutcome: CancelOutcome | null;
  readonly cancellationReason: string | null;
}

export interface QueryStatus extends Receipt {
  /** The code of the error that the query ended with. */
  readonly code: string | null;
}

/** The last statement's table. */
export interface SqlResult<R = Row> extends Table<R> {
  receipt: Receipt;
}

/** The server's own bytes. */
export interface BodyResult {
  body: Buffer;
  receipt: Receipt;
}

export interface BatchResult<R = Row> {
  tables: Table<R>[];
  receipt: Receipt;
}

export interface IdempotentResult {
  /** The write had run before, and this is that run's receipt. */
  replayed: boolean;
  originalQueryId: string;
  /** When the key is forgotten, in Unix time. */
  expiresAtMs: number;
  receipt: Receipt;
}

export interface PagePlace {
  /** Null on the last page. */
  nextCursor: string | null;
  offset: number;
  totalRows: number;
  /** When the cursor ends, in Unix time. */
  expiresAtMs: number;
  receipt: Receipt;
}

export interface Page<R = Row> extends PagePlace {
  columns: Column[];
  rows: R[];
}

/** The body is the page's rows, as the server's JSON. */
export type JsonPage = PagePlace & BodyResult;

export interface Capabilities {
  cancellation: boolean;
  idempotency: boolean;
  pagination: boolean;
}

export type TransactionState = "none" | "open" | "aborted" | "unknown";
