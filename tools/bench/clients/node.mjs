// node.mjs PEER_DIRECTORY COMMAND...: tools/bench/bindings.py describes the commands.
import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { Database } from "mudguard";

const [FIRST_KEY, KEY_COUNT, VALUE_OFFSET] = [1_000_000, 100_000, 10_000_000];
const [WARM_UP, READS] = [500, 5];
const ORDERS = "SELECT * FROM orders";

const median = (times) => times.sort((a, b) => a - b)[times.length >> 1];

async function point(db, count) {
  const times = [];
  for (let i = 0; i < WARM_UP + count; i++) {
    const key = FIRST_KEY + Math.floor(Math.random() * KEY_COUNT);
    const start = performance.now();
    const rows = await db.sqlRows("SELECT v FROM items WHERE id = ?", [key]);
    times.push(performance.now() - start);
    assert.equal(rows[0].v, key + VALUE_OFFSET);
  }
  console.log(median(times.slice(WARM_UP)));
}

async function read(fetchRows) {
  const times = [];
  let total;
  for (let i = 0; i < READS; i++) {
    const start = performance.now();
    const rows = await fetchRows();
    times.push(performance.now() - start);
    total = rows.reduce((sum, row) => sum + row.id + row.parent, 0);
  }
  console.log(median(times), total);
}

const [peerDirectory, command, target, tenant, count] = process.argv.slice(2);
if (command === "peer") {
  const Sqlite = createRequire(`${peerDirectory}/`)("better-sqlite3");
  const db = new Sqlite(target);
  await read(() => db.prepare(ORDERS).all());
  db.close();
} else {
  const db = await Database.open(target, { tenant });
  await (command === "point" ? point(db, Number(count)) : read(() => db.sqlRows(ORDERS)));
  await db.close();
}
