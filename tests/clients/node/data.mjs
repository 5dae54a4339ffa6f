import assert from "node:assert/strict";
import { once } from "node:events";
import { openSync, statSync } from "node:fs";
import { createServer } from "node:net";
import { Database, migrate, newQueryId, RawText, Real, RemoteDatabase } from "mudguard";
import { drizzle } from "mudguard/drizzle";
import { series, stored, test } from "./common.mjs";

test("values keep their types, and an integer is a bigint only where it must be", async (db) => {
  const same = [
    null,
    2 ** 53 - 1,
    2n ** 53n,
    -(2n ** 63n),
    0.5,
    1e300,
    "",
    "é😀\0",
    Buffer.of(0, 255),
  ];
  same.push(new RawText(Buffer.of(0xff)), Buffer.alloc(0), "😀".repeat(5000));
  const marks = same.map(() => "?").join();

  assert.deepEqual(await db.sqlRows(`SELECT ${marks}`, { params: same, arrays: true }), [same]);
  assert.deepEqual(
    await db.sqlRows("SELECT ? / 2 AS a, ? / 2 AS b, ? AS c, hex(?) AS d", [
      1,
      new Real(1),
      true,
      Uint8Array.of(1, 2, 3).subarray(1),
    ]),
    [{ a: 0, b: 0.5, c: 1, d: "0203" }],
  );
  const insert = (id) => db.sql("INSERT INTO t (rowid) VALUES (?)", [id]);
  assert.equal((await insert(7)).lastInsertRowid, 7);
  assert.equal((await insert(2n ** 60n)).lastInsertRowid, 2n ** 60n);
});

test("a column named __proto__ is only data", async (db) => {
  const [row] = await db.sqlRows("SELECT x'00' AS __proto__, 1 AS constructor");

  assert.equal(Object.getPrototypeOf(row), Object.prototype);
  assert.deepEqual(Object.entries(row), [
    ["__proto__", Buffer.of(0)],
    ["constructor", 1],
  ]);
});

test("large results that are read at once stay apart", async (db) => {
  const count = 30_000;
  const select = `${series(count)} SELECT n, ? || n AS text, iif(n % 7, NULL, x'01') AS blob FROM c`;

  await Promise.all(
    ["plain", "é😀"].map(async (prefix) => {
      const rows = await db.sqlRows(select, [prefix]);
      assert.equal(rows.length, count);
      const wrong = rows.find(
        ({ n, text, blob }, i) => n !== i || text !== prefix + i || (blob === null) !== i % 7 > 0,
      );
      assert.equal(wrong, undefined);
    }),
  );
});

test("a bad argument rejects with its name, and sends nothing", async (db) => {
  const cases = [
    [{ readonly: true }, /no option "readonly"/],
    [{ readOnly: "yes" }, /readOnly must be true or false/],
    [{ timeoutMs: 0 }, /timeoutMs must be a number above 0/],
    [{ timeoutMs: NaN }, /timeoutMs must be/],
    [{ idempotencyKey: "a\0b" }, /idempotencyKey must not hold a NUL/],
    [{ signal: new AbortController() }, /must be an AbortSignal/],
    [{ params: "text" }, /params must be/],
    ["text", /options must be/],
    [[undefined], /is undefined/],
    [[new Date()], /a type that SQLite lacks/],
    [[Float64Array.of(1)], /a type that SQLite lacks/],
    [[2n ** 63n], /64 signed bits/],
    [[NaN], /NaN/],
  ];
  for (const [options, message] of cases) {
    const { result } = db.startSql("INSERT INTO t VALUES (?)", options);
    await assert.rejects(result, { name: "UsageError", committed: false, message });
  }
  assert.deepEqual(await stored(db), []);
  await assert.rejects(db.executeIdempotentSql("DELETE FROM t", {}), /idempotencyKey is missing/);
  await assert.rejects(
    Database.open(process.env.DATA, { auth: { bearerToken: undefined } }),
    /auth/,
  );
  assert.throws(() => new RemoteDatabase(process.env.DATA), /needs an http/);
  assert.throws(() => db.tenant("../x"), { name: "UsageError" });
});

test("no option is dropped in silence, wherever it is given", async (db, { admin }) => {
  const [session, wipe, data] = [await db.session(), "DELETE FROM t", process.env.DATA];
  const [prepared, step] = [await session.prepare(wipe), { version: 1, name: "a", sql: wipe }];
  const misspelt = [
    ["readOnly", () => db.sql(wipe, { read_only: true })],
    ["params", () => db.sqlRows(wipe, { parmas: [] })],
    ["signal", () => db.runScript(wipe, { singal: AbortSignal.abort() })],
    ["readOnly", () => db.sql(wipe, Object.create({ readonly: true }))],
    ["pageRows", () => db.sqlPages(wipe, { pagerows: 1 }).next()],
    ["params", () => db.batch([{ sql: wipe, param: [] }])],
    ["timeoutMs", () => prepared.execute([], { timeout: 1 })],
    ["paramTypes", () => session.prepare(wipe, { paramType: [] })],
    ["mode", () => db.transaction(assert.fail, { mdoe: "deferred" })],
    ["auth", () => Database.open(data, { auht: { bearerToken: "x" } })],
    ["bearerToken", () => Database.open(data, { auth: { token: "x" } })],
    ["json", () => admin.call("POST", "/admin/tenants", { jsno: {} })],
    ["dryRun", () => migrate(db, [step], { dry_run: true })],
    ["timeoutMs", () => migrate(db, [step], { sql: { timeout: 1 } })],
    ["sql", () => migrate(db, [{ ...step, SQL: "" }])],
    ["schema", async () => drizzle(db, { shema: {} })],
    ["behavior", () => drizzle(db).transaction(assert.fail, { behaviour: "deferred" })],
  ];
  const misplaced = [
    [/one argument/, () => db.sql(wipe, [], { readOnly: true })],
    [/must be an object/, () => db.sql(wipe, new Map([["readOnly", true]]))],
    [/no option "readOnly"$/, () => db.batch([{ sql: wipe, readOnly: true }])],
    [/no option "path"/, () => db.call("GET", "/health", { path: "/sql" })],
    [/no option "action"/, () => migrate(db, [step], { action: "status" })],
    [/savepoint/, () => db.transaction((tx) => tx.transaction(assert.fail, { timeoutMs: 1 }))],
  ];

  await db.sql("INSERT INTO t VALUES (1)");
  for (const [meant, call] of [...misspelt, ...misplaced]) {
    const message = meant instanceof RegExp ? meant : RegExp(`did you mean "${meant}"`);
    await assert.rejects(call(), { name: "UsageError", committed: false, message });
  }
  await assert.rejects(db.sql(wipe, Object.create({ readOnly: true })), { code: "NOT_AUTHORIZED" });
  assert.deepEqual(await stored(db), [1]);
});

test("a stream arrives whole, fails with its query, and is cancelled by leaving", async (db) => {
  const rows = (count) => `${series(count)} SELECT n, zeroblob(100) FROM c`;
  const collect = async (stream) => {
    const chunks = [];
    for await (const chunk of stream) chunks.push(chunk);
    return Buffer.concat(chunks);
  };

  const whole = await collect(db.sqlArrowStream(rows(5000)));
  assert.ok(whole.length > 500_000);
  assert.equal(whole.subarray(-8).toString("hex"), "ffffffff00000000");
  await assert.rejects(collect(db.sqlArrowStream(rows(5000), { maxRows: 4000 })), {
    name: "ResultLimitExceededError",
  });
  await assert.rejects(collect(db.sqlArrowStream("SELECT 1", { queryId: "bad" })), /32 hex/);
  const queryId = newQueryId();
  const stream = db.sqlArrowStream(rows(500_000), { queryId });
  await stream.next();
  await stream.return();
  assert.equal((await db.status(queryId)).code, "QUERY_CANCELLED");
});

test("batches, JSON, prepared statements and schema helpers", async (db) => {
  const { tables } = await db.batch([
    { sql: "INSERT INTO t VALUES (:n)", params: { n: 1 } },
    "SELECT n FROM t",
  ]);
  assert.deepEqual([tables[0].rowsChanged, tables[1].rows], [1, [{ n: 1 }]]);
  assert.equal(`${(await db.sqlJson("SELECT n FROM t")).body}`, '[{"n":1}]');
  assert.deepEqual((await db.post("/sql", { sql: "SELECT 2", format: "typed" })).rows, [[2]]);

  const add = await (await db.session()).prepare("SELECT ? + 1 AS n", { paramTypes: ["INT64"] });
  assert.deepEqual((await add.execute([1])).rows, [{ n: 2 }]);
  assert.equal(`${(await add.executeJson([2])).body}`, '[{"n":3}]');
  assert.equal((await add.executeArrow([3])).body.toString("latin1", 0, 6), "ARROW1");
  await assert.rejects(add.execute(["one"]), { code: "PREPARED_PARAMETER_MISMATCH" });
  await add.deallocate();
  await assert.rejects(add.execute([1]), { name: "RefusedError" });

  await db.createVirtualTable("words", "fts5", ["body"]);
  await db.createView("v", "SELECT body FROM words");
  assert.deepEqual(await db.sqlRows("SELECT * FROM v"), []);
  await db.dropView("v");
  await db.dropVirtualTable("words");
  assert.deepEqual(
    await db.sqlRows("SELECT name FROM sqlite_schema WHERE name IN ('v', 'words')"),
    [],
  );
  assert.deepEqual(await db.capabilities(), {
    cancellation: true,
    idempotency: true,
    pagination: true,
  });
});

test("pages in JSON", async (db) => {
  const options = { params: [3], pageRows: 2, projection: ["column1"] };
  const first = await db.sqlJsonPage("VALUES (1), (2), (?)", options);
  const { body, offset, totalRows, nextCursor } = await db.continueSqlJsonPage(first.nextCursor);

  assert.equal(`${first.body}`, '[{"column1":1},{"column1":2}]');
  assert.deepEqual([`${body}`, offset, totalRows, nextCursor], ['[{"column1":3}]', 2, 3, null]);
});

test("what onProgress throws gives up the call", async () => {
  const silent = createServer((socket) => socket.unref());
  await once(silent.listen(0, "127.0.0.1").unref(), "listening");
  const db = new RemoteDatabase(`http://127.0.0.1:${silent.address().port}`);
  const onProgress = () => assert.fail("enough");

  await assert.rejects(db.call("GET", "/health", { onProgress }), { message: "enough" });
});

test("a backup goes out to a file, and comes back in as a tenant", async (db, {
  admin,
  tenant,
}) => {
  let moved;
  await db.sql("INSERT INTO t VALUES (5)");
  const reply = await admin.call("GET", `/admin/tenants/${tenant}/backup`, {
    download: openSync("backup.db", "w"),
    onProgress: (bytes) => (moved = bytes),
  });

  assert.equal(reply.header("content-type"), "application/vnd.sqlite3");
  assert.equal(moved, statSync("backup.db").size);
  await admin.call("POST", "/admin/tenants/copy/import", { upload: openSync("backup.db") });
  assert.deepEqual(await stored(admin.tenant("copy")), [5]);
  await assert.rejects(admin.call("GET", "/admin/tenants/nobody"), { httpStatus: 404 });
});
