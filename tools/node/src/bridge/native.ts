// The addon, which addon/ builds on libmg. Its promises report a failure in the outcome.
import { createRequire } from "node:module";
import { makers } from "./makers.js";
import type { Backfill } from "../report.js";
import type { Capabilities, Column, Receipt, TransactionState } from "../values.js";

export type ErrorKind =
  | "cancelled"
  | "timeout"
  | "id_conflict"
  | "transaction_aborted"
  | "result_limit"
  | "serialization"
  | "commit_outcome"
  | "outcome_unknown"
  | "unsupported"
  | "transport"
  | "sql"
  | "usage"
  | "auth"
  | "refused"
  | "system";

export interface Outcome {
  kind: "ok" | ErrorKind;
  code: string;
  message: string;
  httpStatus: number;
  receipt: Receipt;
}

export interface Answer<T = null> {
  outcome: Outcome;
  value: T;
}

declare const pointsTo: unique symbol;
/** An object that owns a pointer until it is collected or released. */
interface Box<Name> {
  readonly [pointsTo]: Name;
}
export type NativeDb = Box<"db">;
export type NativeQuery = Box<"query">;
export type NativeCall = Box<"call">;
export type NativeRun = Box<"run">;

export interface NativeTable {
  columns: Column[];
  rowCount: number;
  rowsChanged: number;
  lastInsertRowid: bigint | null;
}

export interface NativeRunOfValues {
  count: number;
  joined: string;
  made: (string | bigint | Buffer)[];
}

export interface CallEvent {
  kind: "call";
  tenant: string | null;
  index: number;
  session: NativeDb;
  timeoutMs: number;
  first: bigint;
  last: bigint;
}

type MigrateEvent =
  | { kind: "none" }
  | { kind: "tenant"; json: string; finished: number; failed: number }
  | { kind: "done"; json: string | null; outcome: Outcome }
  | CallEvent;

interface Addon {
  version: string;
  setMakers(given: typeof makers): void;
  newId(): string;
  suggest(typed: string, known: readonly string[]): string | null;
  release(box: Box<unknown>): void;

  open(options: object): Promise<Answer<NativeDb>>;
  openUrl(options: object): Answer<NativeDb>;
  tenant(db: NativeDb, name: string): Answer<NativeDb>;
  session(db: NativeDb): Promise<Answer<NativeDb>>;
  close(db: NativeDb): Promise<null>;
  capabilities(db: NativeDb): Promise<Answer<Capabilities>>;
  status(db: NativeDb, id: string): Promise<Answer>;
  cancel(db: NativeDb, id: string): Promise<Answer>;
  describe(db: NativeDb): {
    created: boolean;
    sessionId: string;
    transaction: TransactionState;
    defaultTimeoutMs: number;
  };
  setDefaultTimeout(db: NativeDb, timeoutMs: number | null): void;

  queryNew(
    db: NativeDb,
    options: object,
    task: object,
    sql: string | undefined,
    params: readonly unknown[] | undefined,
    names: string[] | undefined,
  ): NativeQuery;
  queryId(query: NativeQuery): string;
  queryRun(query: NativeQuery): Promise<Answer>;
  queryCancel(query: NativeQuery): Promise<Answer>;
  queryStatus(query: NativeQuery): Promise<Answer>;
  queryInterrupt(query: NativeQuery): void;
  queryStream(query: NativeQuery): number;
  queryTable(query: NativeQuery, index: number): NativeTable | undefined;
  queryValues(
    query: NativeQuery,
    table: number,
    first: number,
    tags: Uint8Array,
    numbers: Float64Array,
  ): NativeRunOfValues;
  /** Why its result is no longer wanted, if it is not. */
  queryCheckWanted(query: NativeQuery): Outcome | null;
  /** For a result that could not be converted. It aborts a session's transaction. */
  queryGiveUp(query: NativeQuery, why: string): Outcome;
  queryBody(query: NativeQuery): Buffer;
  queryDetails(query: NativeQuery): {
    nextCursor: string | null;
    offset: number;
    totalRows: number;
    expiresAtMs: number;
    replayed: boolean;
    originalQueryId: string;
  };

  callNew(db: NativeDb): NativeCall;
  callRun(call: NativeCall, options: object): Promise<Answer<Buffer>>;
  callStop(call: NativeCall): void;
  callProgress(call: NativeCall): { bytes: number; total: number };
  callHeader(call: NativeCall, name: string): string | null;

  migrateStart(db: NativeDb, options: object): Promise<Answer<NativeRun>>;
  migrateCheck(options: object): Promise<Answer>;
  migrateNext(run: NativeRun): Promise<MigrateEvent & { total: number; backfills: Backfill[] }>;
  migrateResume(session: NativeDb, failure: string | null): void;
  migrateCancel(run: NativeRun): void;
  migrateNew(directory: string, name: string): Promise<Answer<string>>;
}

function load(): Addon {
  try {
    // libmg looks for ../bin/mgd from this file, which is where the package has it.
    return createRequire(import.meta.url)("../../native/lib/mudguard.node") as Addon;
  } catch (cause) {
    throw new Error(
      `mudguard could not load its addon: ${(cause as Error).message}. Install the libraries ` +
        'that its README lists, or build the package on this system with "make npm-pack".',
      { cause },
    );
  }
}

export const native = load();
native.setMakers(makers);
