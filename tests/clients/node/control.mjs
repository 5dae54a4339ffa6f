import assert from "node:assert/strict";
import { AsyncLocalStorage } from "node:async_hooks";
import { getEventListeners, once } from "node:events";
import { readdir } from "node:fs/promises";
import { createServer } from "node:net";
import { Worker } from "node:worker_threads";
import { Database, migrate, newQueryId, QueryCancelledError, RemoteDatabase } from "mudguard";
import { ENDLESS, executing, series, stateOf, stored, test, until } from "./common.mjs";

const CANCELLED = { name: "QueryCancelledError", code: "QUERY_CANCELLED", committed: false };

test("an aborted signal starts nothing, and rejects asynchronously", async () => {
  let connections = 0;
  const server = createServer((socket) => socket.destroy(void connections++));
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  const db = new RemoteDatabase(`http://127.0.0.1:${server.address().port}`);
  const signal = AbortSignal.abort("why");

  const query = db.startSql("SELECT 1", { signal });
  await assert.rejects(query.result, { ...CANCELLED, queryId: query.id, cause: "why" });
  await assert.rejects(db.sqlArrowStream("SELECT 1", { signal }).next(), CANCELLED);
  await assert.rejects(db.transaction(assert.fail, { signal }), CANCELLED);
  await assert.rejects(db.call("GET", "/health", { signal }), CANCELLED);
  await assert.rejects(migrate(db, [], { signal }), CANCELLED);
  assert.equal(connections, 0);
  await assert.rejects(db.sql("SELECT 1"), { name: "TransportError", committed: false });
  assert.notEqual(connections, 0);
});

test("listeners are removed on settling", async (db) => {
  const { signal } = new AbortController();
  const queries = Array.from({ length: 12 }, (_, i) =>
    db.sql(i % 2 ? "SELECT 1" : "?", { signal }),
  );

  assert.equal(getEventListeners(signal, "abort").length, 1);
  await Promise.allSettled(queries);
  await db.transaction((tx) => tx.sql("SELECT 1"), { signal });
  await db.call("GET", "/health", { signal });
  assert.equal(getEventListeners(signal, "abort").length, 0);
});

test("long queries hold up neither files nor other queries, and one abort stops them", async (db) => {
  const controller = new AbortController();
  const long = Array.from({ length: 5 }, () => db.startSql(ENDLESS, { signal: controller.signal }));

  for (const { id } of long) await executing(db, id);
  assert.ok((await readdir(".")).includes("control.mjs"));
  assert.deepEqual(await db.sqlRows("SELECT 1 AS n"), [{ n: 1 }]);
  controller.abort();
  for (const { result } of long) await assert.rejects(result, QueryCancelledError);
});

test("a query has its status and a cancel's answer, before and after its end", async (db) => {
  const query = db.startSql(`INSERT INTO t VALUES (1); ${ENDLESS}`);

  await until(async () => (await query.status().catch(() => ({}))).statementIndex === 1);
  assert.equal(await db.cancel(query.id), "accepted");
  await until(async () => (await query.status()).terminal);
  const error = await query.result.catch((thrown) => thrown);
  const status = await query.status();
  assert.equal(status.code, "QUERY_CANCELLED_AFTER_COMMIT");
  assert.equal(typeof error.lastCommitEpoch, "bigint");
  assert.equal(error.receipt.lastCommitEpoch, status.lastCommitEpoch);
  assert.deepEqual(
    [error.committed, error.committedStatements, error.statementIndex],
    [true, 1, 1],
  );
  assert.equal(await query.cancel(), "already_finished");
  await assert.rejects(db.status(newQueryId()), { code: "QUERY_NOT_FOUND" });
});

test("a session keeps the order of calls, and a waiting query can be cancelled", async (db) => {
  const session = await db.session();
  const numbers = Array.from({ length: 30 }, (_, n) => n);
  const controller = new AbortController();

  await session.sql("CREATE TEMP TABLE t (n)");
  await Promise.all(numbers.map((n) => session.sql("INSERT INTO t VALUES (?)", [n])));
  const first = session.startSql(ENDLESS);
  const aborted = session.sql("DELETE FROM t", { signal: controller.signal });
  const cancelled = session.startSql("DELETE FROM t");
  const last = stored(session);
  await executing(db, first.id);
  controller.abort();
  await assert.rejects(aborted, CANCELLED);
  assert.equal(await cancelled.cancel(), "pre_cancelled");
  await assert.rejects(cancelled.result, CANCELLED);
  await first.cancel();
  assert.deepEqual(await last, numbers);
});

test("the default timeout binds derived handles, and closing ends them", async (db, { admin }) => {
  admin.defaultTimeoutMs = 20;
  assert.equal(db.defaultTimeoutMs, 20);
  await assert.rejects(db.sql(ENDLESS, { timeoutMs: Infinity }), { name: "QueryTimeoutError" });
  admin.defaultTimeoutMs = null;
  assert.equal(db.defaultTimeoutMs, null);
  await admin[Symbol.asyncDispose]();
  await assert.rejects(db.sql("SELECT 1"), { name: "UsageError", code: "CLOSED" });
});

test("collecting garbage stops no query, and finished ones keep no descriptor", async (db) => {
  const open = async () => (await Database.open(process.env.DATA)).tenant("default");
  const queryId = newQueryId();
  const result = (await open()).sql(ENDLESS, { queryId }).catch((error) => error);
  const descriptors = async () => (await readdir("/proc/self/fd")).length;

  await executing(db.tenant("default"), queryId);
  globalThis.gc();
  const before = await descriptors();
  for (let i = 0; i < 20; i++) await db.sql("SELECT 1");
  assert.ok((await descriptors()) <= before + 2);
  assert.equal(await db.tenant("default").cancel(queryId), "accepted");
  assert.equal((await result).code, "QUERY_CANCELLED");
});

test("terminating a worker thread cancels its query", async (db, { tenant }) => {
  const queryId = newQueryId();
  const code = `import("mudguard").then(async ({ Database }) => {
    const db = await Database.open(process.env.DATA, { tenant: "${tenant}" });
    db.sql("${ENDLESS}", { queryId: "${queryId}" });
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
  })`;
  const worker = new Worker(code, { eval: true });

  await executing(db, queryId);
  await worker.terminate();
  await until(async () => (await stateOf(db, queryId)) === "cancelled");
});

test("a caller keeps its AsyncLocalStorage, whether its query is alone or not", async (db) => {
  const storage = new AsyncLocalStorage();
  const seen = (name) => storage.run(name, () => db.sql("SELECT 1").then(() => storage.getStore()));

  assert.deepEqual([await seen("a"), await seen("b")], ["a", "b"]);
  assert.deepEqual(await Promise.all([seen("c"), seen("d")]), ["c", "d"]);
});

test("the loop has a turn during every query, even one that is over at once", async (db) => {
  const signal = AbortSignal.abort();

  for (const options of [{}, { signal }]) {
    let turns = 0;
    let counter = setImmediate(function count() {
      turns++;
      counter = setImmediate(count);
    });
    for (let i = 0; i < 50; i++) await db.sql("SELECT 1", options).catch(() => {});
    clearImmediate(counter);
    assert.ok(turns >= 49, `${turns} turns`);
  }
});

test("an abort and the deadline stop the building of rows, and keep the receipt", async (db) => {
  const sql = `INSERT INTO t VALUES (1); ${series(100_000)} SELECT n AS watched FROM c`;
  const stopped = async (options, onFirstRow, on = db) => {
    const set = () => delete Object.prototype.watched && onFirstRow();
    // oxlint-disable-next-line no-extend-native
    Object.defineProperty(Object.prototype, "watched", { configurable: true, set });
    const { name, code, committed } = await on.sql(sql, options).catch((error) => error);
    assert.equal("watched" in {}, false, "no row was built");
    return [name, code, committed];
  };
  const controller = new AbortController();
  const block = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

  assert.deepEqual(await stopped({ signal: controller.signal }, () => controller.abort()), [
    "QueryCancelledError",
    "QUERY_CANCELLED_AFTER_COMMIT",
    true,
  ]);
  assert.deepEqual(await stopped({ timeoutMs: 3000 }, () => block(3000)), [
    "QueryTimeoutError",
    "DEADLINE_AFTER_COMMIT",
    true,
  ]);

  const [session, inside] = [await db.session(), new AbortController()];
  await session.sql("BEGIN");
  assert.deepEqual(await stopped({ signal: inside.signal }, () => inside.abort(), session), [
    "QueryCancelledError",
    "QUERY_CANCELLED",
    false,
  ]);
  await assert.rejects(session.sql("COMMIT"), { name: "TransactionAbortedError" });
  assert.deepEqual(await stored(db), [1, 1]);
});
