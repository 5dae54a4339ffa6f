import { test as nodeTest } from "node:test";
import { setTimeout } from "node:timers/promises";
import { Database } from "mudguard";

export const ENDLESS =
  "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c) SELECT count(*) FROM c";

export const series = (count) =>
  `WITH RECURSIVE c(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM c LIMIT ${count})`;

let tenants = 0;

/** The body gets a new tenant that has a table t(n), and an admin's handle. */
export function test(name, body) {
  nodeTest(name, async () => {
    const admin = await Database.open(process.env.DATA, { noStart: true });
    const tenant = `case-${++tenants}`;
    try {
      await admin.call("POST", "/admin/tenants", { json: { name: tenant } });
      const db = admin.tenant(tenant);
      await db.sql("CREATE TABLE t (n)");
      await body(db, { admin, tenant });
    } finally {
      await admin.close();
    }
  });
}

export async function until(condition) {
  const end = Date.now() + 30_000;
  while (!(await condition())) {
    if (Date.now() > end) throw new Error(`gave up waiting until ${condition}`);
    await setTimeout(5);
  }
}

export const stateOf = async (db, id) => (await db.status(id).catch(() => ({}))).serverState;
export const executing = (db, id) => until(async () => (await stateOf(db, id)) === "executing");
export const stored = async (db) => (await db.sqlRows("SELECT n FROM t")).map(({ n }) => n);
