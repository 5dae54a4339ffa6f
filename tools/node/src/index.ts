import { native } from "./bridge/native.js";

export type { CallOptions, Reply } from "./call.js";
export { Database, RemoteDatabase } from "./database.js";
export type { Handle, ParamType, PreparedStatement, Session } from "./database.js";
export {
  AuthError,
  CapabilityUnsupportedError,
  CommitOutcomeError,
  MudguardError,
  QueryCancelledError,
  QueryIdConflictError,
  QueryOutcomeUnknownError,
  QueryTimeoutError,
  RefusedError,
  ResultLimitExceededError,
  SerializationError,
  SqlError,
  SystemError,
  TransactionAbortedError,
  TransportError,
  UsageError,
} from "./errors.js";
export * from "./migrate.js";
export type { ErrorKind } from "./bridge/native.js";
export type * from "./options.js";
export type { Query } from "./query/query.js";
export type { Queryable } from "./query/queryable.js";
export type * from "./report.js";
export type { Transaction } from "./transaction.js";
export * from "./values.js";

export const version: string = native.version;

/** A new query id. */
export function newQueryId(): string {
  return native.newId();
}
