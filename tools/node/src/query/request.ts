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

/** A copy without those keys, or undefined if it has no others: the addon reads objects slowly. */
function without(object: object, keys: readonly string[]): Record<string, unknown> | undefined {
  let rest: Record<string, unknown> | undefined;
  for (const key of Object.keys(object)) {
    if (!keys.includes(key)) (rest ??= {})[key] = (object as Record<string, unknown>)[key];
  }
  return rest;
}

const READ_HERE = { task: ["sql"], options: ["params", "signal", "arrays", "bigints"] };

export function newQuery(
  db: NativeDb,
  task: Task,
  given: PageOptions,
  defaults: SharedOptions | undefined,
): NativeQuery {
  const { sql, params, names } = statementOf(task.sql, given.params);
  const rest = without(task, READ_HERE.task);
  let options = without(given, READ_HERE.options);

  if (task.batch !== undefined) rest!.batch = batchOf(task.batch);
  if (defaults) {
    options ??= {};
    options.timeoutMs ??= defaults.timeoutMs;
    options.transportTimeoutMs ??= defaults.transportTimeoutMs;
  }
  return native.queryNew(db, options, rest, sql, params, names);
}
