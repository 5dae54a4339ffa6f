// What addon/query.c reads.
import { misuse } from "./errors.js";
import type { PageOptions, SqlArguments, Statement } from "./options.js";
import type { Params } from "./values.js";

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

function statementOf(sql: string | undefined, params: Params | undefined): object {
  if (params === undefined || Array.isArray(params)) return { sql, params };
  if (Object.prototype.toString.call(params) !== "[object Object]") {
    throw misuse("params must be an array, or an object of names and values");
  }
  const names = Object.keys(params);
  return { sql, names, params: names.map((name) => (params as Record<string, unknown>)[name]) };
}

export function nativeTask({ sql, batch, ...rest }: Task, params: Params | undefined): object {
  if (batch?.length === 0) throw misuse("a batch needs a statement");
  return {
    statement: statementOf(sql, params),
    batch: batch?.map((one) =>
      typeof one === "string" ? { sql: one } : statementOf(one.sql, one.params),
    ),
    ...rest,
  };
}
