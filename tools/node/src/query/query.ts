import { setImmediate } from "node:timers/promises";
import { checked, errorOf, unsent, valueOf } from "../errors.js";
import type { Answer, NativeDb, NativeQuery } from "../bridge/native.js";
import { native } from "../bridge/native.js";
import type { SharedOptions, SqlArguments } from "../options.js";
import { newQuery, optionsOf, type Task, type Trailing } from "./request.js";
import { TablesBuilder } from "./rows.js";
import { checkSignal, unwatch, watch } from "../signals.js";
import type { CancelOutcome, QueryStatus, Receipt, Table } from "../values.js";

/** A running query. */
export interface Query<T> {
  /** Empty if the request was too malformed to have one. */
  readonly id: string;
  /** Only this says what became of the query. */
  readonly result: Promise<T>;
  /** Gives the server's answer, without waiting for the query to stop. */
  cancel(): Promise<CancelOutcome>;
  status(): Promise<QueryStatus>;
}

/** Where queries go. */
export interface Route {
  readonly db: NativeDb;
  /** Kept alive, because collecting a handle closes what was derived from it. */
  readonly parent?: Route;
  /** A session's: the end of its latest query. Its queries are sent in the order of their calls. */
  readonly order?: { latest: Promise<unknown> };
  readonly defaults?: SharedOptions;
  /** A transaction's, once its callback has settled. */
  ended?: boolean;
}

export interface Success {
  query: NativeQuery;
  tables: Table<unknown>[];
  receipt: Receipt;
}

/** Makes the value that a successful query resolves to. */
export type Reader<T> = (success: Success) => T;

export function statusOf(answer: Answer): QueryStatus {
  valueOf(answer);
  return { ...answer.outcome.receipt, code: answer.outcome.code || null };
}

export function cancelOutcomeOf(answer: Answer): CancelOutcome {
  return statusOf(answer).cancelOutcome!;
}

function hasEnded(route: Route | undefined): boolean {
  return route !== undefined && (route.ended === true || hasEnded(route.parent));
}

export function ignore(): void {}

const routes = new WeakMap<object, Route>();

/** Keeps a handle from being collected, and so closed, while some work on it can be reached. */
export function keepOpen(work: object, route: Route): void {
  routes.set(work, route);
}

export class RunningQuery<T> implements Query<T> {
  id = "";
  readonly result: Promise<T>;
  readonly #route: Route;
  /** Only while it runs: the result's memory is given back as soon as that has been read. */
  #native: NativeQuery | undefined;
  /** A keyed write may be sent again, under another id. */
  #sentId: string | null = null;
  #skipWait = ignore;

  /** It never throws. `begin` is called just before the query is sent. */
  constructor(
    route: Route,
    task: Task,
    given: Trailing<SqlArguments>,
    read: Reader<T>,
    begin: (query: NativeQuery) => void = ignore,
  ) {
    this.#route = route;
    this.result = this.#run(task, given, read, begin);
  }

  readonly interrupt = (): void => {
    if (this.#native !== undefined) native.queryInterrupt(this.#native);
    this.#skipWait();
  };

  async cancel(): Promise<CancelOutcome> {
    if (this.#native === undefined) return "already_finished";
    const answer = await native.queryCancel(this.#native);
    this.#skipWait();
    return cancelOutcomeOf(answer);
  }

  async status(): Promise<QueryStatus> {
    if (this.#native !== undefined) return statusOf(await native.queryStatus(this.#native));
    return statusOf(await checked(() => native.status(this.#route.db, this.#sentId ?? this.id)));
  }

  async #run(
    task: Task,
    given: Trailing<SqlArguments>,
    read: Reader<T>,
    begin: (query: NativeQuery) => void,
  ): Promise<T> {
    const { db, defaults, order } = this.#route;
    const options = optionsOf(given);
    const { signal, arrays, bigints, idempotencyKey } = options;

    if (hasEnded(this.#route)) throw unsent("usage", "CLOSED", "the transaction has ended");
    checkSignal(signal);
    const query = checked(() => newQuery(db, task, options, defaults));
    this.#native = query;
    this.id = native.queryId(query);
    const turn = order && this.#takeTurn(order);
    try {
      watch(signal, this.interrupt);
      watch(defaults?.signal, this.interrupt);
      if (turn) await turn.ready;
      begin(query);
      // Node delivers what ends during a delivery at once, so quick queries could starve the loop.
      const [{ outcome }] = await Promise.all([native.queryRun(query), setImmediate()]);
      const { receipt } = outcome;
      if (idempotencyKey) this.#sentId = receipt.queryId;
      let failure = outcome.kind === "ok" ? null : outcome;
      try {
        for (const builder = new TablesBuilder(query, { arrays, bigints }); !failure; ) {
          if (builder.advance()) return read({ query, tables: builder.tables, receipt });
          await setImmediate();
          failure = native.queryCheckWanted(query);
        }
      } catch (cause) {
        throw errorOf(native.queryGiveUp(query, (cause as Error | null)?.message ?? ""), cause);
      }
      throw errorOf(failure, [signal, defaults?.signal].find((one) => one?.aborted)?.reason);
    } finally {
      unwatch(signal, this.interrupt);
      unwatch(defaults?.signal, this.interrupt);
      this.#native = undefined;
      native.release(query);
      turn?.end();
    }
  }

  /** A cancelled query need not wait, since it will not be sent; those after it still do. */
  #takeTurn(order: NonNullable<Route["order"]>) {
    const before = order.latest;
    let end = ignore;
    order.latest = new Promise((resolve) => (end = () => resolve(before)));
    const ready = new Promise<void>((resolve) => {
      this.#skipWait = resolve;
      void before.then(() => resolve());
    });
    return { ready, end };
  }
}
