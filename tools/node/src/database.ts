import { call, type CallOptions, type Reply } from "./call.js";
import { checked, misuse, valueOf } from "./errors.js";
import { native } from "./bridge/native.js";
import { picker } from "./known.js";
import type {
  ControlOptions,
  OpenOptions,
  RemoteOptions,
  RowOptions,
  SqlOptions,
  TransactionOptions,
} from "./options.js";
import { cancelOutcomeOf, statusOf, type Reader } from "./query/query.js";
import { Queryable, readBody, readReceipt, readResult } from "./query/queryable.js";
import { CONTROL, optionsOf, type Task } from "./query/request.js";
import { transactor, type TransactionBody } from "./transaction.js";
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

type PrepareOptions = ControlOptions & { name?: string; paramTypes?: readonly ParamType[] };

const pickPrepare = picker<PrepareOptions>("options", { ...CONTROL, name: true, paramTypes: true });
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
    return transactor(body, options)(this.route);
  }

  async prepare<R = Row>(sql: string, options?: PrepareOptions): Promise<PreparedStatement<R>> {
    const { name = `mudguard_${++statements}`, paramTypes, ...control } = pickPrepare(options);
    const task = { action: "execute", name };
    const execute = async <T>(
      how: Task,
      read: Reader<T>,
      params: Params | undefined,
      given: ExecuteOptions | undefined,
    ) => this.run(how, [{ params, ...optionsOf([given]) }], read);

    await this.run({ action: "prepare", name, sql, arguments: paramTypes }, [control], readReceipt);
    return {
      name,
      execute: (params, given) => execute(task, readResult<R>, params, given),
      executeArrow: (params, given) =>
        execute({ ...task, format: "arrow" }, readBody, params, given),
      executeJson: (params, given) => execute({ ...task, format: "json" }, readBody, params, given),
      deallocate: async (given) => {
        await this.run({ action: "deallocate", name }, [given], readReceipt);
      },
    };
  }
}

const pickOpen = picker<OpenOptions>("options", {
  tenant: true,
  auth: true,
  caFile: true,
  defaultTimeoutMs: true,
  transportTimeoutMs: true,
  create: true,
  noStart: true,
  mgdPath: true,
});
const pickAuth = picker<{ bearerToken?: string; username?: string; password?: string }>("auth", {
  bearerToken: true,
  username: true,
  password: true,
});

function openingOf(target: string, given: OpenOptions): object {
  const { auth, ...options } = pickOpen(given);
  const credential = pickAuth(auth);

  // On a data directory, an unset variable must not quietly make its caller an admin.
  if (auth !== undefined && Object.keys(credential).length === 0) {
    throw misuse("auth needs a bearerToken, or a username and a password");
  }
  return { ...options, ...credential, target };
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
    const transact = transactor(body, options);
    const session = await this.session();
    try {
      return await transact(session.route);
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
