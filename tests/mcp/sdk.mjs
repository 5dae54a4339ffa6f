// The official client against the fixture's mgd. Run as: node sdk.mjs http|stdio
import assert from "node:assert/strict";
import { setTimeout } from "node:timers/promises";

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const headers = { Authorization: `Bearer ${process.env.TOKEN}` };
const ENDLESS =
  "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c) SELECT count(*) FROM c";

const transports = {
  http: () =>
    new StreamableHTTPClientTransport(new URL(`${process.env.URL}/t/app/mcp`), {
      requestInit: { headers },
    }),
  stdio: () =>
    new StdioClientTransport({
      command: "mgctl",
      args: ["mcp", process.env.URL],
      env: { ...process.env, MG_TOKEN: process.env.TOKEN },
    }),
};

async function get(path) {
  return (await fetch(process.env.URL + path, { headers })).json();
}

async function until(condition) {
  const value = await condition();
  return value || setTimeout(5).then(() => until(condition));
}

async function exercise(table, revision, options) {
  const client = new Client({ name: "test", version: "1" }, options);
  const call = async (name, args, more) => {
    const result = await client.callTool({ name, arguments: args }, more);
    assert.deepEqual(JSON.parse(result.content[0].text), result.structuredContent);
    assert.equal(result.isError, "error" in result.structuredContent);
    return result.structuredContent;
  };

  await client.connect(transports[process.argv[2]]());
  assert.equal(client.getNegotiatedProtocolVersion(), revision);
  const { tools } = await client.listTools();
  assert.deepEqual(
    tools.map((tool) => [tool.name, tool.annotations.readOnlyHint]),
    [
      ["describe", true],
      ["query", true],
      ["execute", false],
      ["rehearse", true],
    ],
  );
  const made = await call("execute", {
    sql: `CREATE TABLE ${table}(n INT); INSERT INTO ${table} VALUES (?)`,
    params: [7],
  });
  assert.equal((await get(`/queries/${made.query_id}`)).last_commit_epoch, made.epoch);
  assert.deepEqual((await call("rehearse", { sql: `DELETE FROM ${table}` })).tables, [
    { table, deleted: 1 },
  ]);
  assert.deepEqual((await call("describe", { search: table })).rows, [
    ["table", table, "n INT", null],
  ]);
  assert.deepEqual((await call("query", { sql: `SELECT n FROM ${table}` })).rows, [[7]]);
  assert.equal((await call("query", { sql: "SELECT nothing" })).error, "SQL_ERROR");

  const stop = new AbortController();
  const endless = call("query", { sql: ENDLESS }, { signal: stop.signal });
  const { query_id: id } = await until(async () => (await get("/queries"))[0]);
  stop.abort();
  await assert.rejects(endless);
  const end = await until(async () => (await get(`/queries/${id}`)).terminal_state);
  assert.equal(end, "cancelled_before_commit");
  await client.close();
}

await exercise("older", "2025-11-25");
await exercise("newer", "2026-07-28", { versionNegotiation: { mode: "auto" } });
