// Drizzle ORM, through its sqlite-proxy driver.
import { TransactionRollbackError, type DrizzleConfig } from "drizzle-orm";
import { drizzle as proxy, type SqliteRemoteDatabase } from "drizzle-orm/sqlite-proxy";
import type { Database, Session } from "./database.js";
import { picker } from "./known.js";
import type { SharedOptions } from "./options.js";
import type { Queryable } from "./query/queryable.js";
import { SHARED } from "./query/request.js";
import { Transaction } from "./transaction.js";
import type { Table, Value } from "./values.js";

type Schema = Record<string, unknown>;
type Method = "run" | "all" | "values" | "get";

export type MudguardDrizzleConfig<S extends Schema> = DrizzleConfig<S> & {
  /** For every query. */
  sql?: SharedOptions;
};

type ConfigKey = keyof MudguardDrizzleConfig<Schema> | "relations"; // that is Drizzle 1.0's

const pickConfig = picker<Partial<Record<ConfigKey, unknown>>>("config", {
  sql: true,
  schema: true,
  relations: true,
  logger: true,
  casing: true,
  cache: true,
});
const pickShared = picker<SharedOptions>("sql", SHARED);
const pickBehavior = picker<{ behavior?: string }>("options", { behavior: true });

/** For "get", Drizzle wants the one row, or undefined, in place of the rows. */
function answerOf({ rows, rowsChanged, lastInsertRowid }: Table<Value[]>, method: Method) {
  return { rows: method === "get" ? rows[0]! : rows, rowsChanged, lastInsertRowid };
}

function connect<S extends Schema>(
  on: Queryable,
  { sql: shared, ...config }: MudguardDrizzleConfig<S>,
): SqliteRemoteDatabase<S> {
  const options = { ...shared, arrays: true };

  return proxy(
    async (sql, params, method) => answerOf(await on.sql(sql, { ...options, params }), method),
    async (batch) => {
      const statements = batch.map(({ sql, params }) => ({ sql, params }));
      const { tables } = await on.batch<Value[]>(statements, { ...options, atomic: true });
      return tables.map((table, i) => answerOf(table, batch[i]!.method));
    },
    config,
  );
}

function rollback(): never {
  throw new TransactionRollbackError();
}

/** A Drizzle database whose batches are atomic, and whose transactions each have a session. */
export function drizzle<S extends Schema = Record<string, never>>(
  db: Database | Session | Transaction,
  given: MudguardDrizzleConfig<S> = {},
): SqliteRemoteDatabase<S> {
  const config = { ...pickConfig(given), sql: pickShared(given.sql) };
  const orm = connect(db, config);

  // Drizzle's own would send BEGIN with no session. And after a commit whose reply was lost, its
  // rollback would fail, and replace the true error with one that says nothing was committed.
  orm.transaction = async (body, options) => {
    const mode = pickBehavior(options).behavior === "deferred" ? "deferred" : "immediate";
    const run = (inner: Transaction) =>
      body(Object.assign(drizzle(inner, config), { rollback }) as never);

    return db instanceof Transaction
      ? db.transaction(run)
      : db.transaction(run, { ...config.sql, mode });
  };
  return orm;
}
