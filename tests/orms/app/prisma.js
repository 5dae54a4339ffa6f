import assert from "node:assert/strict";
import { PrismaLibSql } from "@prisma/adapter-libsql";
import { PrismaClient } from "./prisma/client/index.js";

const { DATABASE_URL: url, DATABASE_TOKEN: authToken } = process.env;
const adapter = new PrismaLibSql({ url, authToken, intMode: "bigint" });
const prisma = new PrismaClient({ adapter });
const post = { at: new Date(1e12), draft: true, views: 2n ** 62n + 1n, image: Uint8Array.of(0, 255) };

await prisma.user.create({ data: { name: "Ada", posts: { create: [post, post] } } });
assert.deepEqual(await prisma.user.findMany({ include: { posts: { skip: 1, take: 1 } } }), [
  { id: 1, name: "Ada", posts: [{ id: 2, author: 1, ...post }] },
]);
assert.deepEqual(await prisma.$queryRaw`SELECT at, draft FROM posts WHERE id = ${1}`, [{ at: post.at, draft: true }]);
assert.deepEqual(await prisma.post.updateMany({ data: { draft: false } }), { count: 2 });
const duplicate = prisma.$transaction(async (tx) => {
  await tx.post.deleteMany();
  await tx.user.create({ data: { id: 1, name: "again" } });
});
await assert.rejects(duplicate, { code: "P2039", message: /UNIQUE/ });
assert.equal(await prisma.post.count(), 2);
const overtaken = prisma.$transaction(async (tx) => {
  await tx.user.findMany();
  await fetch(`${url}sql`, {
    method: "POST",
    headers: { authorization: `Bearer ${authToken}`, "content-type": "application/json" },
    body: JSON.stringify({ sql: "UPDATE users SET name = 'Bo'" }),
  });
  await tx.user.updateMany({ data: { name: "lost" } });
});
await assert.rejects(overtaken, /SQLITE_BUSY/);
assert.deepEqual(await prisma.user.findMany(), [{ id: 1, name: "Bo" }]);
