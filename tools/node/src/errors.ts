import type { Answer, ErrorKind, Outcome } from "./bridge/native.js";
import type { MigrationReport } from "./report.js";
import type { CancelOutcome, Receipt } from "./values.js";

/** The class says what went wrong. Only `committed` says what is in the database. */
export class MudguardError extends Error implements Receipt {
  declare readonly kind: ErrorKind;
  /** Such as `CONSTRAINT_FAILED`. */
  declare readonly code: string;
  declare readonly httpStatus: number | null;
  /** From a migration run that reached some tenant. */
  declare report?: MigrationReport;
  /** The fields below, as one object. */
  declare readonly receipt: Receipt;

  declare readonly queryId: string | null;
  /** Only `false` proves that nothing was committed. */
  declare readonly committed: boolean | null;
  declare readonly committedStatements: number | null;
  declare readonly lastCommitEpoch: bigint | null;
  declare readonly firstCommitStatementIndex: number | null;
  declare readonly lastCommitStatementIndex: number | null;
  declare readonly completedStatements: number | null;
  declare readonly statementIndex: number | null;
  declare readonly terminal: boolean;
  declare readonly retryable: boolean;
  declare readonly status: string | null;
  declare readonly serverState: string | null;
  declare readonly cancelOutcome: CancelOutcome | null;
  declare readonly cancellationReason: string | null;

  constructor({ kind, code, message, httpStatus, receipt }: Outcome, cause?: unknown) {
    super(message, cause === undefined ? {} : { cause });
    Object.assign(this, { kind, code, httpStatus: httpStatus || null }, receipt);
    Object.defineProperty(this, "receipt", { value: receipt });
  }

  override get name(): string {
    return this.constructor.name;
  }
}

export class QueryCancelledError extends MudguardError {}
export class QueryTimeoutError extends MudguardError {}
export class QueryIdConflictError extends MudguardError {}
export class TransactionAbortedError extends MudguardError {}
export class ResultLimitExceededError extends MudguardError {}
export class SerializationError extends MudguardError {}
/** It committed, and then something went wrong or the reply was lost. */
export class CommitOutcomeError extends MudguardError {}
export class QueryOutcomeUnknownError extends MudguardError {}
export class CapabilityUnsupportedError extends MudguardError {}
export class TransportError extends MudguardError {}
/** Any other failure of a query. */
export class SqlError extends MudguardError {}
/** A bad argument, or a closed handle. Nothing was sent. */
export class UsageError extends MudguardError {}
export class AuthError extends MudguardError {}
/** No such tenant, session, query, statement or route. */
export class RefusedError extends MudguardError {}
export class SystemError extends MudguardError {}

const CLASSES: Record<ErrorKind, typeof MudguardError> = {
  cancelled: QueryCancelledError,
  timeout: QueryTimeoutError,
  id_conflict: QueryIdConflictError,
  transaction_aborted: TransactionAbortedError,
  result_limit: ResultLimitExceededError,
  serialization: SerializationError,
  commit_outcome: CommitOutcomeError,
  outcome_unknown: QueryOutcomeUnknownError,
  unsupported: CapabilityUnsupportedError,
  transport: TransportError,
  sql: SqlError,
  usage: UsageError,
  auth: AuthError,
  refused: RefusedError,
  system: SystemError,
};

const NOTHING_SENT: Receipt = Object.freeze({
  queryId: null,
  committed: false,
  committedStatements: 0,
  lastCommitEpoch: null,
  firstCommitStatementIndex: null,
  lastCommitStatementIndex: null,
  completedStatements: 0,
  statementIndex: 0,
  terminal: true,
  retryable: false,
  status: null,
  serverState: null,
  cancelOutcome: null,
  cancellationReason: null,
});

export function errorOf(outcome: Outcome, cause?: unknown): MudguardError {
  return new CLASSES[outcome.kind as ErrorKind](outcome, cause);
}

export function unsent(kind: ErrorKind, code: string, message: string, cause?: unknown) {
  return errorOf({ kind, code, message, httpStatus: 0, receipt: NOTHING_SENT }, cause);
}

export function misuse(message: string): MudguardError {
  return unsent("usage", "INVALID_ARGUMENT", message);
}

export function valueOf<T>({ outcome, value }: Answer<T>): T {
  if (outcome.kind !== "ok") throw errorOf(outcome);
  return value;
}

/** For a call that reads the caller's arguments. What it throws at once precedes any request. */
export function checked<T>(call: () => T): T {
  try {
    return call();
  } catch (error) {
    if (error instanceof TypeError) throw misuse(error.message);
    if (error instanceof RangeError) throw unsent("system", "OUT_OF_MEMORY", error.message);
    throw error;
  }
}
