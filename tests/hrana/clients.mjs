// libSQL's own clients against the fixture's mgd. Run as: node clients.mjs NAME
import assert from "node:assert/strict";
import { once } from "node:events";
import { createInterface } from "node:readline";

const url = `${process.env.URL}/t/app/`;
const authToken = process.env.TOKEN;
const ENDLESS =
  "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c) SELECT count(*) FROM c";

const values = (result) => result.rows.map((row) => Array.from(row));

async function client(options = {}) {
  const { createClient } = await import("@libsql/client/http");
  return createClient({ url, authToken, ...options });
}

async function native() {
  const { default: Database } = await import("libsql");
  return new Database(url, { authToken });
}

const tests = {
  async client() {
    const db = await client({ intMode: "bigint" });
    await db.executeMultiple(`
      CREATE TABLE p(id INTEGER PRIMARY KEY, name TEXT UNIQUE);
      CREATE TABLE c(p REFERENCES p ON DELETE CASCADE)`);
    const added = await db.execute({ sql: "INSERT INTO p VALUES (7, :name)", args: { name: "é" } });
    assert.deepEqual([added.rowsAffected, added.lastInsertRowid], [1, 7n]);
    const sent = [-(2n ** 63n), 0.1, 1e20, "a\0b", null, new Uint8Array([255, 254]).buffer];
    const echo = await db.execute("SELECT ?, ?, ?, ?, ?, ?, 9e999", sent);
    assert.deepEqual(values(echo), [[...sent, Infinity]]);

    const add = (name) => ({ sql: "INSERT INTO p(name) VALUES (?)", args: [name] });
    await assert.rejects(db.batch([add("x"), add("é")], "write"), {
      code: "SQLITE_CONSTRAINT",
      statementIndex: 1,
      message: /UNIQUE constraint failed: p\.name$/,
    });
    await assert.rejects(db.batch([add("x")], "read"), /the transaction is read-only/);
    for (const end of ["rollback", "commit"]) {
      const transaction = await db.transaction("write");
      await transaction.execute(add(end));
      await transaction.batch([add(end + 2), "INSERT INTO c VALUES (7)"]);
      await transaction[end]();
    }
    const names = await db.execute("SELECT name FROM p ORDER BY id");
    assert.deepEqual([values(names), names.columnTypes], [[["é"], ["commit"], ["commit2"]], ["TEXT"]]);

    const rebuild = [
      "CREATE TABLE new(id INTEGER PRIMARY KEY, name TEXT)",
      "INSERT INTO new SELECT * FROM p",
      "DROP TABLE p",
      "ALTER TABLE new RENAME TO p",
    ];
    await assert.rejects(db.execute("PRAGMA foreign_keys=OFF"), /would have no effect/);
    await assert.rejects(db.batch(rebuild, "write"), /cannot drop table p/);
    await db.migrate(["PRAGMA foreign_keys=OFF", ...rebuild, "PRAGMA foreign_keys=ON"]);
    assert.deepEqual(values(await db.execute("SELECT p FROM c")), [[7n]]);

    await assert.rejects(db.executeMultiple("DELETE FROM c; SELEKT"), /already COMMITTED 1 write/);
    await assert.rejects(db.execute("ALTER TABLE p ALTER COLUMN name TO name BLOB"), /rebuild/);
    const slashless = await client({ url: url.slice(0, -1) });
    await assert.rejects(slashless.execute("SELECT 1"), /must end with a slash/);
  },

  async serverless() {
    const { connect } = await import("@tursodatabase/serverless");
    const db = connect({ url, authToken });
    await db.exec("CREATE TABLE t(n UNIQUE)");
    const add = await db.prepare("INSERT INTO t VALUES (?)");
    assert.deepEqual(await add.run(1), { changes: 1, lastInsertRowid: 1 });
    await db.exec("BEGIN");
    await add.run(2);
    assert.equal(db.inTransaction, true);
    await assert.rejects(add.run(2), { code: "SQLITE_CONSTRAINT" });
    await db.exec("COMMIT");
    assert.equal(db.inTransaction, false);
    await assert.rejects(db.batch(["INSERT INTO t VALUES (3)", "INSERT INTO t VALUES (1)"], "write"));

    const keyed = { requestHeaders: { "Idempotency-Key": "k" } };
    assert.deepEqual(await add.run([4], keyed), await add.run([4], keyed));
    const hurried = { requestHeaders: { "X-MongrelDB-Timeout-Ms": "2000" } };
    await assert.rejects(
      db.exec(`INSERT INTO t VALUES (5); ${ENDLESS}`, hurried),
      { code: "DEADLINE_AFTER_COMMIT", message: /already COMMITTED 1 write/ },
    );
    const all = await (await db.prepare("SELECT n FROM t ORDER BY n")).all();
    assert.deepEqual(all.map((row) => row.n), [1, 2, 4, 5]);
    const many = await db.prepare("SELECT value FROM generate_series(1, 20000)");
    assert.equal((await many.all()).length, 20000);
    await db.close();
  },

  // It says "restart" when mgd is to be restarted, and goes on when it gets a line.
  async native() {
    const input = createInterface({ input: process.stdin });
    const [db, other] = [await native(), await native()];
    db.exec("PRAGMA foreign_keys = ON; CREATE TABLE t(n, b)");
    const bytes = Buffer.from([255, 254, 253, 252]);
    db.transaction(() => db.prepare("INSERT INTO t VALUES (?, ?)").run(1, bytes))();
    const early = db.prepare("INSERT INTO t VALUES (?, NULL)");
    assert.throws(db.transaction(() => [8, 9].map((n) => early.run([n]))));
    db.exec("BEGIN");
    assert.throws(() => early.run([8]), /prepare the statement inside the transaction/);
    const read = db.prepare("SELECT n, b FROM t");
    assert.deepEqual(Buffer.from(read.get().b), bytes);
    assert.throws(() => db.prepare("SELEKT").get(), /syntax error/);
    other.exec("BEGIN");
    other.prepare("INSERT INTO t VALUES (2, NULL)").run();

    console.log("restart");
    await once(input, "line");
    input.close();
    assert.equal(read.all().length, 1);
    assert.throws(() => other.exec("INSERT INTO t VALUES (3, NULL)"), /stream has expired/);
    assert.throws(() => other.exec("INSERT INTO t VALUES (3, NULL)"), /only ROLLBACK/);
    other.exec("ROLLBACK");
    assert.deepEqual(other.prepare("SELECT n FROM t").all(), [{ n: 1 }]);
  },
};

await tests[process.argv[2]]();
