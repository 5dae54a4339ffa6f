import assert from "node:assert/strict";
import { LibsqlDialect } from "@libsql/kysely-libsql";
import { Kysely, Migrator } from "kysely";

const dialect = new LibsqlDialect({ url: process.env.DATABASE_URL, authToken: process.env.DATABASE_TOKEN });
const db = new Kysely({ dialect });
const table = (db, name) => db.schema.createTable(name).addColumn("id", "integer", (c) => c.primaryKey());
const migrations = {
  1: { up: (db) => table(db, "users").addColumn("name", "text").execute() },
  2: { up: (db) => table(db, "posts").addColumn("author", "integer", (c) => c.references("users.id")).execute() },
};
const migrator = new Migrator({ db, provider: { getMigrations: async () => migrations } });

assert.deepEqual((await migrator.migrateToLatest()).results.map(({ status }) => status), ["Success", "Success"]);
assert.deepEqual(await migrator.migrateToLatest(), { results: [] });
assert.deepEqual((await db.introspection.getTables()).map(({ name }) => name), ["posts", "users"]);

const added = await db.insertInto("users").values({ name: "Ada" }).executeTakeFirst();
assert.deepEqual({ ...added }, { insertId: 1n, numInsertedOrUpdatedRows: 1n });
const addPosts = (...authors) =>
  db.transaction().execute(async (tx) => {
    for (const author of authors) await tx.insertInto("posts").values({ author }).execute();
  });
await assert.rejects(addPosts(1, 99), /FOREIGN KEY/);
await Promise.all([addPosts(1), addPosts(1)]);
assert.deepEqual(await db.selectFrom("posts").select("id").execute(), [{ id: 1 }, { id: 2 }]);
