import { Socket } from "node:net";
import { checked, misuse } from "../errors.js";
import { native } from "../bridge/native.js";
import type {
  ControlOptions,
  PageArguments,
  PageOptions,
  RowOptions,
  SqlArguments,
  SqlOptions,
  Statement,
} from "../options.js";
import { ignore, RunningQuery, type Query, type Reader, type Route, type Success } from "./query.js";
import { optionsOf, type Task, type Trailing } from "./request.js";
import { lastOf } from "./rows.js";
import type {
  BatchResult,
  BodyResult,
  IdempotentResult,
  JsonPage,
  Page,
  PagePlace,
  Receipt,
  Row,
  SqlResult,
  Table,
} from "../values.js";

const DEFAULT_PAGE_ROWS = 1000;

export function readReceipt({ receipt }: Success): Receipt {
  return receipt;
}

export function readResult<R>({ tables, receipt }: Success): SqlResult<R> {
  return { ...lastOf<R>(tables), receipt };
}

function readRows<R>({ tables }: Success): R[] {
  return lastOf<R>(tables).rows;
}

function readPlace({ query, receipt }: Success): PagePlace {
  const { nextCursor, offset, totalRows, expiresAtMs } = native.queryDetails(query);
  return { nextCursor, offset, totalRows, expiresAtMs, receipt };
}

function readPage<R>(success: Success): Page<R> {
  const { columns, rows } = lastOf<R>(success.tables);
  return { columns, rows, ...readPlace(success) };
}

function readJsonPage(success: Success): JsonPage {
  return { body: native.queryBody(success.query), ...readPlace(success) };
}

function paged(given: Trailing<PageArguments>): [PageOptions] {
  return [{ pageRows: DEFAULT_PAGE_ROWS, ...optionsOf(given) }];
}

export function readBody({ query, receipt }: Success): BodyResult {
  return { body: native.queryBody(query), receipt };
}

/** Its caller may await a cancel first, so an early failure is not an unhandled one. */
function handedOut<T>(query: Query<T>): Query<T> {
  query.result.catch(ignore);
  return query;
}

/** What databases, sessions and transactions share. `R` is the row type, and is not checked. */
export class Queryable {
  /** @internal */
  readonly route: Route;

  /** @internal */
  constructor(route: Route) {
    this.route = route;
  }

  /** @internal */
  run<T>(task: Task, options: Trailing<SqlArguments>, read: Reader<T>): Promise<T> {
    return new RunningQuery(this.route, task, options, read).result;
  }

  /** Statements commit one by one, unless `atomic`. It never throws: the result rejects. */
  startSql<R = Row>(sql: string, ...options: Trailing<SqlArguments>): Query<SqlResult<R>> {
    return handedOut(new RunningQuery(this.route, { sql }, options, readResult<R>));
  }

  startSqlArrow(sql: string, ...options: Trailing<SqlArguments>): Query<BodyResult> {
    return handedOut(new RunningQuery(this.route, { sql, format: "arrow" }, options, readBody));
  }

  sql<R = Row>(sql: string, ...options: Trailing<SqlArguments>): Promise<SqlResult<R>> {
    return this.run({ sql }, options, readResult<R>);
  }

  sqlRows<R = Row>(sql: string, ...options: Trailing<SqlArguments>): Promise<R[]> {
    return this.run({ sql }, options, readRows<R>);
  }

  /** The server's JSON, to pass on without parsing it. */
  sqlJson(sql: string, ...options: Trailing<SqlArguments>): Promise<BodyResult> {
    return this.run({ sql, format: "json" }, options, readBody);
  }

  /** An Arrow IPC file. */
  sqlArrow(sql: string, ...options: Trailing<SqlArguments>): Promise<BodyResult> {
    return this.run({ sql, format: "arrow" }, options, readBody);
  }

  /** An Arrow IPC stream, as it arrives. Leaving the loop cancels the query. */
  async *sqlArrowStream(
    sql: string,
    ...options: Trailing<SqlArguments>
  ): AsyncGenerator<Buffer, Receipt> {
    let begun: (fd: number) => void = ignore;
    const opening = new Promise<number>((resolve) => (begun = resolve));
    const task: Task = { sql, format: "arrowStream" };
    const query = new RunningQuery(this.route, task, options, readReceipt, (started) =>
      begun(native.queryStream(started)),
    );
    const ended = query.result.catch(ignore);
    const fd = await Promise.race([opening, ended.then(() => -1)]);

    try {
      if (fd !== -1) yield* new Socket({ fd, readable: true, writable: false });
      return await query.result;
    } finally {
      query.interrupt();
      await ended;
    }
  }

  /** All statements commit together, or none does. */
  runScript<R = Row>(sql: string, ...options: Trailing<SqlArguments>): Promise<SqlResult<R>> {
    return this.run({ action: "script", sql }, options, readResult<R>);
  }

  /** One request, and a table for each statement. They commit one by one, unless `atomic`. */
  batch<R = Row>(
    batch: readonly (Statement | string)[],
    ...options: Trailing<Omit<SqlOptions, "params">>
  ): Promise<BatchResult<R>> {
    return this.run({ batch }, options, ({ tables, receipt }) => ({
      tables: tables as Table<R>[],
      receipt,
    }));
  }

  /** Runs a write at most once under its key. A repeat gives the first receipt. */
  async executeIdempotentSql<R = Row>(
    sql: string,
    ...options: [options: SqlOptions & { idempotencyKey: string }]
  ): Promise<SqlResult<R> & IdempotentResult> {
    if (optionsOf(options).idempotencyKey === undefined) throw misuse("idempotencyKey is missing");
    return this.run({ sql }, options, (success) => {
      const { replayed, originalQueryId, expiresAtMs } = native.queryDetails(success.query);
      return { ...readResult<R>(success), replayed, originalQueryId, expiresAtMs };
    });
  }

  /** The first page of a SELECT, whose result stays on the server. */
  async sqlPage<R = Row>(sql: string, ...options: Trailing<PageArguments>): Promise<Page<R>> {
    return this.run({ sql }, paged(options), readPage<R>);
  }

  continueSqlPage<R = Row>(
    cursor: string,
    ...options: Trailing<ControlOptions & RowOptions>
  ): Promise<Page<R>> {
    return this.run({ action: "nextPage", cursor }, options, readPage<R>);
  }

  /** Every page. A timeout is for each of them, and a query id for the first. */
  async *sqlPages<R = Row>(
    sql: string,
    ...options: Trailing<PageArguments>
  ): AsyncGenerator<Page<R>, void> {
    const { timeoutMs, transportTimeoutMs, signal, arrays, bigints } = optionsOf(options);
    const later = { timeoutMs, transportTimeoutMs, signal, arrays, bigints };
    let page = await this.sqlPage<R>(sql, ...options);

    yield page;
    while (page.nextCursor !== null)
      yield (page = await this.continueSqlPage(page.nextCursor, later));
  }

  /** As `sqlPage`, in the server's JSON. */
  async sqlJsonPage(
    sql: string,
    ...options: [options: PageOptions & { projection: readonly string[] }]
  ): Promise<JsonPage> {
    return this.run({ sql, format: "json" }, paged(options), readJsonPage);
  }

  continueSqlJsonPage(cursor: string, ...options: Trailing<ControlOptions>): Promise<JsonPage> {
    return this.run({ action: "nextPage", format: "json", cursor }, options, readJsonPage);
  }

  createView(name: string, select: string, ...options: Trailing<SqlOptions>): Promise<Receipt> {
    return this.run({ action: "createView", name, sql: select }, options, readReceipt);
  }

  /** If it fails, the old view stays. */
  replaceView(name: string, select: string, ...options: Trailing<SqlOptions>): Promise<Receipt> {
    return this.run({ action: "replaceView", name, sql: select }, options, readReceipt);
  }

  /** A missing one is no error. */
  dropView(name: string, ...options: Trailing<SqlOptions>): Promise<Receipt> {
    return this.run({ action: "dropView", name }, options, readReceipt);
  }

  /** The arguments are SQL text, and are passed as they are. */
  createVirtualTable(
    name: string,
    module: string,
    args: readonly string[] = [],
    ...options: Trailing<SqlOptions>
  ): Promise<Receipt> {
    const task = { action: "createVirtualTable", name, module, arguments: args };
    return this.run(task, options, readReceipt);
  }

  /** A missing one is no error. */
  dropVirtualTable(name: string, ...options: Trailing<SqlOptions>): Promise<Receipt> {
    return this.run({ action: "dropVirtualTable", name }, options, readReceipt);
  }

  /** Another route that registers a query, with the same control and recovery. */
  async post<T = unknown>(
    path: string,
    body: object = {},
    ...options: Trailing<ControlOptions>
  ): Promise<T> {
    const task = { action: "post", name: path, sql: checked(() => JSON.stringify(body)) };
    return this.run(task, options, (success) => JSON.parse(readBody(success).body.toString()) as T);
  }
}
