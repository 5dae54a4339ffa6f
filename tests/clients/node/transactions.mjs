import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { eq, relations, sql, TransactionRollbackError } from "drizzle-orm";
import { blob, integer, sqliteTable, text } from "drizzle-orm/sqlite-core";
import * as mudguard from "mudguard";
import { drizzle } from "mudguard/drizzle";
import { ENDLESS, executing, stored, test } from "./common.mjs";

const { migrate } = mudguard;
const insert = (on, n) => on.sql("INSERT INTO t VALUES (?)", [n]);
const killWorkerAfterCommit = () => writeFileSync(`${process.env.MG_FAULTS}/after-commit.kill`, "");

test("a transaction commits or rolls back as its callback ends, and nests", async (db) => {
  const failure = new Error("no");
  const failing = async (tx) => {
    await insert(tx, 0);
    throw failure;
  };

  await assert.rejects(db.transaction(failing), failure);
  const kept = await db.transaction(async (tx) => {
    await tx.transaction((inner) => insert(inner, 1));
    await assert.rejects(tx.transaction(failing), failure);
    assert.deepEqual(await stored(db), []);
    void insert(tx, 2);
    return tx;
  });
  await assert.rejects(insert(kept, 3), { name: "UsageError", code: "CLOSED" });
  assert.deepEqual(await stored(db), [1, 2]);
});

test("an abort or a swallowed timeout commits nothing, and the session goes on", async (db) => {
  const [session, controller] = [await db.session(), new AbortController()];
  const swallowing = async (tx) => {
    await insert(tx, 1);
    await assert.rejects(tx.sql(ENDLESS, { timeoutMs: 20 }), mudguard.QueryTimeoutError);
    assert.equal(session.transactionState, "aborted");
  };
  const aborting = (tx) => insert(tx, 2).then(() => controller.abort());

  await assert.rejects(session.transaction(swallowing), mudguard.TransactionAbortedError);
  await assert.rejects(session.transaction(aborting, { signal: controller.signal }), {
    name: "QueryCancelledError",
    committed: false,
  });
  await assert.rejects(
    session.transaction(async (tx) => {
      await tx.sql("CREATE TABLE strict (n NOT NULL)");
      await tx.sql("INSERT OR ROLLBACK INTO strict VALUES (NULL)").catch(() => insert(tx, 3));
    }),
    mudguard.TransactionAbortedError,
  );
  assert.equal(session.transactionState, "none");
  assert.deepEqual(await stored(session), []);
});

test("a statement whose rows cannot be built cannot be committed", async (db) => {
  const set = () => {
    delete Object.prototype.unbuilt;
    throw new RangeError("no room");
  };
  const swallowing = async (tx) => {
    // oxlint-disable-next-line no-extend-native
    Object.defineProperty(Object.prototype, "unbuilt", { configurable: true, set });
    await assert.rejects(tx.sql("INSERT INTO t VALUES (1) RETURNING n AS unbuilt"), {
      name: "SerializationError",
      message: /no room/,
      committed: false,
    });
  };

  await assert.rejects(db.transaction(swallowing), mudguard.TransactionAbortedError);
  assert.deepEqual(await stored(db), []);
});

test("a transaction that cannot begin leaves the session's own alone", async (db) => {
  const session = await db.session();

  await session.transaction(async (tx) => {
    await insert(tx, 1);
    await assert.rejects(session.transaction(assert.fail), mudguard.UsageError);
  });
  void session.sql("BEGIN; INSERT INTO t VALUES (2)");
  await assert.rejects(session.transaction(assert.fail), mudguard.SqlError);
  await session.sql("COMMIT");
  assert.deepEqual(await stored(db), [1, 2]);
});

test("a commit that stands is never reported as rolled back", async (db) => {
  const committed = { name: "CommitOutcomeError", committed: true };

  killWorkerAfterCommit();
  await assert.rejects(
    db.transaction((tx) => insert(tx, 1)),
    committed,
  );
  killWorkerAfterCommit();
  await assert.rejects(
    drizzle(db).transaction((tx) => tx.run(sql`INSERT INTO t VALUES (2)`)),
    committed,
  );
  assert.deepEqual(await stored(db), [1, 2]);
});

test("migrations in code run on many tenants, and a failure has its report and cause", async (_, {
  admin,
}) => {
  const [tenants, finished, failure] = [["m-a", "m-b"], [], new Error("not here")];
  const list = [
    {
      version: 2,
      name: "fill",
      async up(context) {
        await context.transaction((inner) => insert(inner, context.tenant));
        if (context.tenant === "m-b") throw failure;
      },
    },
    { version: 1, name: "make", sql: "CREATE TABLE t (n)" },
  ];
  for (const name of tenants) await admin.call("POST", "/admin/tenants", { json: { name } });

  const onTenant = ({ tenant, result }) => finished.push(`${tenant} ${result}`);
  const progress = [];
  const options = { tenants: ["m-*"], onTenant, onProgress: (now) => progress.push(now) };
  const error = await migrate(admin, list, options).catch((e) => e);
  assert.deepEqual(progress.at(-1), { finished: 2, failed: 1, total: 2, backfills: [] });
  assert.deepEqual(
    [error.name, error.code, error.cause],
    ["SqlError", "MIGRATION_FAILED", failure],
  );
  assert.deepEqual(error.report.failures[0].tenants, ["m-b"]);
  assert.notEqual(error.committed, false);
  assert.deepEqual(finished.sort(), ["m-a migrated", "m-b failed"]);
  assert.deepEqual(await stored(admin.tenant("m-a")), ["m-a"]);
  assert.deepEqual(await stored(admin.tenant("m-b")), []);
  assert.equal((await mudguard.migrationStatus(admin, list, { tenants })).counts.behind, 1);
  await assert.rejects(migrate(admin, [{ version: 1, name: "empty" }]), /either sql or up/);
});

test("a backfill in code gets each row once, and SQL goes back", async (db) => {
  const up = (context) =>
    context.sql("UPDATE u SET n = n + 1 WHERE rowid BETWEEN ? AND ?", {
      params: [context.first, context.last],
    });
  const rows = JSON.stringify([...Array(600).keys()]);
  const list = [
    { version: 1, name: "u", sql: `CREATE TABLE u AS SELECT 0 n FROM json_each('${rows}')` },
    { version: 2, name: "add", batch: "u", up },
    { version: 3, name: "t", sql: "-- migrate:up\n-- migrate:down\nINSERT INTO t SELECT sum(n) FROM u" },
  ];
  const shown = [];
  await mudguard.baselineMigrations(db, list, { to: "none" });
  await migrate(db, list, { onProgress: ({ backfills }) => shown.push(...backfills) });
  assert.deepEqual(shown[0], { tenant: null, file: "add", rows: 250, share: 250 / 600 });
  assert.equal((await mudguard.migrateDown(db, list, { to: 2 })).tenants[0].version, "2");
  assert.deepEqual(await stored(db), [600]);
});

test("a directory is adopted and migrated; timeouts and signals reach callbacks", async (db) => {
  writeFileSync(
    await mudguard.newMigration("steps", "first"),
    "-- +goose Up\n-- +goose ENVSUB ON\nINSERT INTO t VALUES ('$N');",
  );
  const options = { placeholders: { N: "1" } };

  await mudguard.checkMigrations("steps", options);
  await assert.rejects(mudguard.checkMigrations("nowhere"), /nowhere/);
  await mudguard.baselineMigrations(db, "steps", { ...options, to: "none" });
  assert.equal((await migrate(db, "steps", options)).counts.migrated, 1);
  assert.deepEqual(await stored(db), ["1"]);

  const [controller, hour] = [new AbortController(), 3_600_000];
  let running;
  const up = async (context) => {
    const query = context.startSql(ENDLESS);
    await executing(db, query.id);
    running = (await db.call("GET", "/queries")).json().find((one) => one.query_id === query.id);
    controller.abort();
    await query.result;
  };
  const cancelled = await migrate(db, [{ version: 2, name: "long", up }], {
    allowMissing: true,
    sql: { timeoutMs: hour },
    signal: controller.signal,
  }).catch((error) => error);
  assert.ok(running.deadline_ms_remaining > hour / 2);
  assert.deepEqual(
    [cancelled.name, cancelled.report.stopped],
    ["QueryCancelledError", "cancelled"],
  );
});

test("Drizzle reads, writes, joins, batches and rolls back", async (db) => {
  const users = sqliteTable("users", {
    id: integer().primaryKey(),
    name: text(),
    photo: blob({ mode: "buffer" }),
  });
  const posts = sqliteTable("posts", {
    id: integer().primaryKey(),
    author: integer(),
    draft: integer({ mode: "boolean" }),
  });
  const byAuthor = relations(posts, ({ one }) => ({
    user: one(users, { fields: [posts.author], references: [users.id] }),
  }));
  const orm = drizzle(db, { schema: { users, posts, byAuthor } });
  const [ada, post] = [
    { id: 1, name: "Ada", photo: Buffer.of(1) },
    { id: 9, author: 1, draft: true },
  ];
  const add = (on, id) => on.insert(users).values({ id });

  await db.sql(`CREATE TABLE users (id INTEGER PRIMARY KEY, name, photo);
    CREATE TABLE posts (id INTEGER PRIMARY KEY, author, draft)`);
  assert.deepEqual(await orm.insert(users).values(ada).returning().get(), ada);
  assert.equal(await orm.select().from(posts).get(), undefined);
  const [written, none, all] = await orm.batch([
    orm.insert(posts).values(post),
    orm.query.users.findFirst({ where: eq(users.id, 2) }),
    orm.select().from(users).innerJoin(posts, eq(posts.author, users.id)),
  ]);
  assert.deepEqual([written.rowsChanged, none, all], [1, undefined, [{ users: ada, posts: post }]]);
  assert.deepEqual(
    await orm.query.posts.findFirst({ with: { user: { columns: { name: true } } } }),
    {
      ...post,
      user: { name: "Ada" },
    },
  );

  await assert.rejects(orm.batch([add(orm, 2), add(orm, 1)]), { code: "CONSTRAINT_FAILED" });
  await orm.transaction(async (tx) => {
    await add(tx, 3);
    const undone = tx.transaction((inner) => add(inner, 4).then(() => inner.rollback()));
    await assert.rejects(undone, TransactionRollbackError);
    assert.equal(await orm.$count(users), 1);
  });
  assert.deepEqual(await orm.select({ id: users.id }).from(users), [{ id: 1 }, { id: 3 }]);
});
