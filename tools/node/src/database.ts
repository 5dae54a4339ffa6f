import { call, type CallOptions, type Reply } from "./call.js";
import { checked, misuse, valueOf } from "./errors.js";
import { native } from "./bridge/native.js";
import type {
  ControlOptions,
  OpenOptions,
  RemoteOptions,
  RowOptions,
  SqlOptions,
  TransactionOptions,
} from "./options.js";
import { cancelOutcomeOf, statusOf } from "./query/query.js";
import { Queryable, readBody, readReceipt, readResult } from "./query/queryable.js";
import { checkTransaction, transact, type TransactionBody } from "./transaction.js";
import type {
  BodyResult,
  CancelOutcome,
  Capabilities,
  Params,
  QueryStatus,
  Row,
  SqlResult,
  TransactionState,
} from "./values.js";

/** What databases and sessions share. */
export class Handle extends Queryable implements AsyncDisposable {
  /** The timeout of queries that give none, and the most that any can have. */
  get defaultTimeoutMs(): number | null {
    return native.describe(this.route.db).defaultTimeoutMs || null;
  }

  set defaultTimeoutMs(timeoutMs: number | null) {
    checked(() => native.setDefaultTimeout(this.route.db, timeoutMs));
  }

  /** Any query's status. It resolves also if that query failed. */
  async status(queryId: string): Promise<QueryStatus> {
    return statusOf(await checked(() => native.status(this.route.db, queryId)));
  }

  /** Cancels any query, without waiting for it to stop. */
  async cancel(queryId: string): Promise<CancelOutcome> {
    return cancelOutcomeOf(await checked(() => native.cancel(this.route.db, queryId)));
  }

  /** Cancels its running queries, waits for their outcomes, and closes what was derived from it. */
  async close(): Promise<void> {
    await native.close(this.route.db);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}

export type ParamType = "NULL" | "BOOL" | "INT64" | "FLOAT64" | "TEXT" | "BYTES";

type ExecuteOptions = ControlOptions & Pick<SqlOptions, "maxBytes">;

export interface PreparedStatement<R = Row> {
  readonly name: string;
  execute(params?: Params, options?: ExecuteOptions & RowOptions): Promise<SqlResult<R>>;
  executeArrow(params?: Params, options?: ExecuteOptions): Promise<BodyResult>;
  executeJson(params?: Params, options?: ExecuteOptions): Promise<BodyResult>;
  deallocate(options?: ControlOptions): Promise<void>;
}

let statements = 0;

/** Its queries run in order, and share transactions, temporary tables and prepared statements. */
export class Session extends Handle {
  get id(): string {
    return native.describe(this.route.db).sessionId;
  }

  /** As of the last reply. */
  get transactionState(): TransactionState {
    return native.describe(this.route.db).transaction;
  }

  /** Commits if the callback returns, and rolls back if it throws. */
  async transaction<T>(body: TransactionBody<T>, options: TransactionOptions = {}): Promise<T> {
    checkTransaction(options);
    return transact(this.route, body, options);
  }

  async prepare<R = Row>(
    sql: string,
    options: ControlOptions & { name?: string; paramTypes?: readonly ParamType[] } = {},
  ): Promise<PreparedStatement<R>> {
    const { name = `mudguard_${++statements}`, paramTypes, ...control } = options;

    await this.run({ action: "prepare", name, sql, arguments: paramTypes }, control, readReceipt);
    return {
      name,
      execute: (params, given) =>
        this.run({ action: "execute", name }, { params, ...given }, readResult<R>),
      executeArrow: (params, given) =>
        this.run({ action: "execute", name, format: "arrow" }, { params, ...given }, readBody),
      executeJson: (params, given) =>
        this.run({ action: "execute", name, format: "json" }, { params, ...given }, readBody),
      deallocate: async (given) => {
        await this.run({ action: "deallocate", name }, given, readReceipt);
      },
    };
  }
}

function openingOf(target: string, { auth, ...options }: OpenOptions): object {
  // On a data directory, an unset variable must not quietly make its caller an admin.
  if (auth !== undefined && Object.values(auth).every((part) => part === undefined)) {
    throw misuse("auth needs a bearerToken, or a username and a password");
  }
  return { ...options, ...auth, target };
}

/** One tenant, embedded or remote. Any number of queries can run on it at once. */
export class Database extends Handle {
  /** The target is a data directory or an http(s):// URL, which is not contacted yet. */
  static async open(target: string, options: OpenOptions = {}): Promise<Database> {
    return new Database({
      db: valueOf(await checked(() => native.open(openingOf(target, options)))),
    });
  }

  /** Whether `open` made the data directory. */
  get created(): boolean {
    return native.describe(this.route.db).created;
  }

  /** Another tenant. It shares this handle's connections and default timeout, and closes with it. */
  tenant(name: string): Database {
    const db = valueOf(checked(() => native.tenant(this.route.db, name)));
    return new Database({ db, parent: this.route });
  }

  async session(): Promise<Session> {
    const db = valueOf(await native.session(this.route.db));
    return new Session({ db, parent: this.route, order: { latest: Promise.resolve() } });
  }

  /** On a session of its own. Commits if the callback returns, and rolls back if it throws. */
  async transaction<T>(body: TransactionBody<T>, options: TransactionOptions = {}): Promise<T> {
    checkTransaction(options);
    const session = await this.session();
    try {
      return await transact(session.route, body, options);
    } finally {
      await session.close();
    }
  }

  async capabilities(): Promise<Capabilities> {
    return valueOf(await native.capabilities(this.route.db));
  }

  /** One HTTP exchange with another route, never repeated. It rejects unless the status is 2xx. */
  call(method: string, path: string, options: CallOptions = {}): Promise<Reply> {
    return call(this.route, method, path, options);
  }
}

/** A database that is sure to be remote: anything but a URL is refused. */
export class RemoteDatabase extends Database {
  constructor(url: string, options: RemoteOptions = {}) {
    super({ db: valueOf(checked(() => native.openUrl(openingOf(url, options)))) });
  }
}
