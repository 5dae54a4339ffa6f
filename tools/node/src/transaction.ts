import { misuse } from "./errors.js";
import { picker } from "./known.js";
import type { SharedOptions, TransactionOptions } from "./options.js";
import { ignore, type Route } from "./query/query.js";
import { Queryable } from "./query/queryable.js";
import { SHARED } from "./query/request.js";
import { refuseIfAborted } from "./signals.js";

export type TransactionBody<T> = (transaction: Transaction) => T | Promise<T>;

const pickOptions = picker<TransactionOptions>("options", { ...SHARED, mode: true });
let blocks = 0;

/** Valid until its callback settles. */
export class Transaction extends Queryable {
  /** A savepoint: if the callback throws, only its own changes are undone. */
  async transaction<T>(body: TransactionBody<T>, options?: never): Promise<T> {
    if (options !== undefined) throw misuse("a savepoint has the options of its transaction");
    return runBlock(this.route, "begin", this.route.defaults ?? {}, body);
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

async function runBlock<T>(
  route: Route,
  begin: string,
  defaults: SharedOptions,
  body: TransactionBody<T>,
): Promise<T> {
  const [outside, name] = [new Queryable(route), `mudguard_${++blocks}`];
  const step = (action: string, options: SharedOptions) =>
    outside.run({ action, name }, [options], ignore);

  await step(begin, defaults);
  try {
    const value = await lend(new Transaction({ ...route, parent: route, defaults }), body);
    await step("commit", defaults);
    return value;
  } catch (error) {
    // The first error has the receipt that counts.
    await step("rollback", { transportTimeoutMs: defaults.transportTimeoutMs }).catch(ignore);
    throw error;
  }
}

/** Checks the options at once, and gives what runs the transaction on a session. */
export function transactor<T>(body: TransactionBody<T>, options: TransactionOptions | undefined) {
  const { mode = "immediate", ...defaults } = pickOptions(options);

  refuseIfAborted(defaults.signal);
  if (mode !== "immediate" && mode !== "deferred") {
    throw misuse('mode must be "immediate" or "deferred"');
  }
  return (session: Route) => runBlock(session, mode, defaults, body);
}
