import assert from "node:assert/strict";
import { eq } from "drizzle-orm";
import { drizzle } from "drizzle-orm/libsql";
import { posts, users } from "./schema.js";

const db = drizzle({ connection: { url: process.env.DATABASE_URL, authToken: process.env.DATABASE_TOKEN } });
const post = { id: 10, author: 1, at: new Date(1e12), image: Buffer.from([0, 255, 254, 1]) };

await db.batch([db.insert(users).values({ name: "Ada" }), db.insert(posts).values(post)]);
await assert.rejects(db.batch([db.insert(users).values({ name: "undone" }), db.insert(posts).values(post)]), /UNIQUE/);
await db.transaction(async (tx) => {
  await tx.insert(posts).values({ author: 1 });
  const inner = tx.transaction(async (inner) => {
    await inner.delete(users);
    inner.rollback();
  });
  await assert.rejects(inner, /Rollback/);
});
assert.deepEqual(await db.select().from(users).innerJoin(posts, eq(posts.author, users.id)).limit(1), [
  { users: { id: 1, name: "Ada" }, posts: post },
]);
assert.equal(await db.$count(users), 1);
