import { misuse } from "./errors.js";
import type { SharedOptions, TransactionOptions } from "./options.js";
import { ignore, type Route } from "./query/query.js";
import { Queryable } from "./query/queryable.js";
import { refuseIfAborted } from "./signals.js";

export type TransactionBody<T> = (transaction: Transaction) => T | Promise<T>;

let savepoints = 0;

/** Valid until its callback settles. */
export class Transaction extends Queryable {
  /** A savepoint: if the callback throws, only its own changes are undone. */
  transaction<T>(body: TransactionBody<T>): Promise<T> {
    const name = `mudguard_${++savepoints}`;
    const undo = `ROLLBACK TO ${name}; RELEASE ${name}`;
    return bracket(
      this.route,
      this.route.defaults,
      [`SAVEPOINT ${name}`, `RELEASE ${name}`, undo],
      body,
    );
  }
}

/** Lends the callback a transaction, and waits for any queries that it left running. */
export async function lend<X extends Transaction, T>(
  transaction: X,
  body: (transaction: X) => T | Promise<T>,
): Promise<T> {
  try {
    return await body(transaction);
  } finally {
    transaction.route.ended = true;
    await transaction.route.order?.latest;
  }
}

async function bracket<T>(
  route: Route,
  defaults: SharedOptions = {},
  [begin, commit, undo]: [string, string, string],
  body: TransactionBody<T>,
): Promise<T> {
  const outside = new Queryable(route);

  await outside.sql(begin, defaults);
  try {
    const value = await lend(new Transaction({ ...route, parent: route, defaults }), body);
    await outside.sql(commit, defaults);
    return value;
  } catch (error) {
    // The first error has the receipt that counts: after a commit whose reply was lost, this fails.
    await outside.sql(undo).catch(ignore);
    throw error;
  }
}

export function checkTransaction({ mode, signal, ...rest }: TransactionOptions): void {
  refuseIfAborted(signal);
  if (mode !== undefined && mode !== "immediate" && mode !== "deferred") {
    throw misuse('mode must be "immediate" or "deferred"');
  }
  for (const name of Object.keys(rest)) {
    if (name !== "timeoutMs" && name !== "transportTimeoutMs") {
      throw misuse(`there is no option "${name}"`);
    }
  }
}

/** The options have been checked. */
export function transact<T>(
  session: Route,
  body: TransactionBody<T>,
  { mode = "immediate", ...defaults }: TransactionOptions,
): Promise<T> {
  return bracket(session, defaults, [`BEGIN ${mode}`, "COMMIT", "ROLLBACK"], body);
}
