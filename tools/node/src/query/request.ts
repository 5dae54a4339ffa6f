// What addon/query.c reads.
import { misuse } from "../errors.js";
import { native, type NativeDb, type NativeQuery } from "../bridge/native.js";
import { picker } from "../known.js";
import type { PageOptions, SharedOptions, SqlArguments, Statement } from "../options.js";
import type { Params } from "../values.js";

/** What a method asks for, as against the options of its caller. */
export interface Task {
  action?: string;
  format?: "json" | "arrow" | "arrowStream";
  sql?: string;
  batch?: readonly (Statement | string)[];
  cursor?: string;
  name?: string;
  module?: string;
  arguments?: readonly string[] | undefined;
}

/** What a caller gave after the SQL, or after whatever else the method needs. */
export type Trailing<T> = [options?: T | undefined];

export const SHARED = { timeoutMs: true, transportTimeoutMs: true, signal: true } as const;
export const CONTROL = { ...SHARED, queryId: true } as const;

const pickOptions = picker<PageOptions>("options", {
  ...CONTROL,
  arrays: true,
  bigints: true,
  params: true,
  maxRows: true,
  maxBytes: true,
  readOnly: true,
  atomic: true,
  idempotencyKey: true,
  pageRows: true,
  pageBytes: true,
  pageTokens: true,
  projection: true,
});
const pickStatement = picker<Statement>("a statement", { sql: true, params: true });

export function optionsOf([given, ...more]: Trailing<SqlArguments>): PageOptions {
  if (more.some((one) => one !== undefined)) {
    throw misuse("give parameters and options in one argument, as { params, ...options }");
  }
  return Array.isArray(given) ? { params: given } : pickOptions(given as PageOptions | undefined);
}

interface NativeStatement {
  sql: string | undefined;
  params: readonly unknown[] | undefined;
  names: string[] | undefined;
}

function statementOf(sql: string | undefined, params: Params | undefined): NativeStatement {
  if (params === undefined || Array.isArray(params)) return { sql, params, names: undefined };
  if (Object.prototype.toString.call(params) !== "[object Object]") {
    throw misuse("params must be an array, or an object of names and values");
  }
  const names = Object.keys(params);
  return { sql, params: names.map((name) => (params as Record<string, unknown>)[name]), names };
}

function batchOf(batch: NonNullable<Task["batch"]>): NativeStatement[] {
  if (batch.length === 0) throw misuse("a batch needs a statement");
  return batch.map((one) => {
    const { sql, params }: Statement = typeof one === "string" ? { sql: one } : pickStatement(one);
    return statementOf(sql, params);
  });
}

export function newQuery(
  db: NativeDb,
  task: Task,
  given: PageOptions,
  defaults: SharedOptions | undefined,
): NativeQuery {
  const { params: values, signal, arrays, bigints, ...options } = given;
  const { sql, batch, ...rest } = task;
  const { params, names } = statementOf(sql, values);

  options.timeoutMs ??= defaults?.timeoutMs;
  options.transportTimeoutMs ??= defaults?.transportTimeoutMs;
  const action = { ...rest, batch: batch === undefined ? undefined : batchOf(batch) };
  return native.queryNew(db, options, action, sql, params, names);
}
