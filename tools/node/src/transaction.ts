import { native } from "./bridge/native.js";
import { misuse, type MudguardError } from "./errors.js";
import type { SharedOptions, TransactionOptions } from "./options.js";
import { ignore, RunningQuery, type Route } from "./query/query.js";
import { Queryable } from "./query/queryable.js";
import { refuseIfAborted } from "./signals.js";

export type TransactionBody<T> = (transaction: Transaction) => T | Promise<T>;

let savepoints = 0;

/** Valid until its callback settles. */
export class Transaction extends Queryable {
  /** A savepoint: if the callback throws, only its own changes are undone. */
  async transaction<T>(body: TransactionBody<T>): Promise<T> {
    const name = `mudguard_${++savepoints}`;
    const undo = `ROLLBACK TO ${name}; RELEASE ${name}`;

    await this.sql(`SAVEPOINT ${name}`);
    return conclude(this.route, this.route.defaults, [`RELEASE ${name}`, undo], body);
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

/** One that is cancelled, or whose reply is lost, may have begun all the same. */
async function begin(session: Route, sql: string, options: SharedOptions): Promise<void> {
  let wasIdle = false;
  const atItsTurn = () => (wasIdle = native.describe(session.db).transaction === "none");

  try {
    await new RunningQuery(session, { sql }, options, ignore, atItsTurn).result;
  } catch (error) {
    if (wasIdle && (error as MudguardError).cancelOutcome !== "pre_cancelled") {
      await new Queryable(session).sql("ROLLBACK").catch(ignore);
    }
    throw error;
  }
}

async function conclude<T>(
  route: Route,
  defaults: SharedOptions = {},
  [commit, undo]: [string, string],
  body: TransactionBody<T>,
): Promise<T> {
  const outside = new Queryable(route);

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
export async function transact<T>(
  session: Route,
  body: TransactionBody<T>,
  { mode = "immediate", ...defaults }: TransactionOptions,
): Promise<T> {
  // Or the rollback of one could end the other, whose later statements would commit one by one.
  if (session.transacting) throw misuse("a transaction is running; nest with tx.transaction");
  session.transacting = true;
  try {
    await begin(session, `BEGIN ${mode}`, defaults);
    return await conclude(session, defaults, ["COMMIT", "ROLLBACK"], body);
  } finally {
    session.transacting = false;
  }
}
