// What addon/query.c reads.
import { misuse } from "../errors.js";
import { native, type NativeDb, type NativeQuery } from "../bridge/native.js";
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

export function optionsOf(given: SqlArguments | undefined): PageOptions {
  if (given === undefined) return {};
  if (typeof given !== "object" || given === null) throw misuse("options must be an object");
  return Array.isArray(given) ? { params: given } : (given as PageOptions);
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
  return batch.map((one) =>
    typeof one === "string" ? statementOf(one, undefined) : statementOf(one.sql, one.params),
  );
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
