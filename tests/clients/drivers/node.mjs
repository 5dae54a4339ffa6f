// The driver of the TypeScript binding. tests/clients/runner.py describes what a driver does.
import { createInterface } from "node:readline";
import * as mudguard from "mudguard";

const KINDS = {
  QueryCancelledError: "cancelled",
  QueryTimeoutError: "timeout",
  QueryIdConflictError: "id_conflict",
  TransactionAbortedError: "transaction_aborted",
  ResultLimitExceededError: "result_limit",
  SerializationError: "serialization",
  CommitOutcomeError: "commit_outcome",
  QueryOutcomeUnknownError: "outcome_unknown",
  CapabilityUnsupportedError: "unsupported",
  TransportError: "transport",
  SqlError: "sql",
  UsageError: "usage",
  AuthError: "auth",
  RefusedError: "refused",
  SystemError: "system",
};
const AS_WRITTEN = { arrays: true, bigints: true };

let db, session, started;

const number = (text) => text && Number(text);
const hex = (bytes) => Buffer.from(bytes).toString("hex");

function parseValue(written) {
  const [kind, text] = written.split(":");
  if (kind === "null") return null;
  if (kind === "int") return BigInt(text);
  const bytes = Buffer.from(text, "hex");
  if (kind === "real") return new mudguard.Real(bytes.readDoubleBE());
  return kind === "text" ? bytes.toString() : bytes;
}

function writeValue(value) {
  if (value === null) return "null";
  if (typeof value === "bigint") return `int:${value}`;
  if (typeof value === "number")
    return `real:${hex(Buffer.from(Float64Array.of(value).buffer).swap64())}`;
  if (value instanceof mudguard.RawText) return `text:${hex(value.bytes)}`;
  return `${typeof value === "string" ? "text" : "blob"}:${hex(value)}`;
}

function optionsOf(fields) {
  const values = fields.param.map(parseValue);
  const named = fields.param_name.map((name, i) => [name, values[i]]);
  return {
    ...AS_WRITTEN,
    params: named.length > 0 ? Object.fromEntries(named) : values,
    queryId: fields.query_id,
    timeoutMs: number(fields.timeout_ms),
    transportTimeoutMs: number(fields.transport_timeout_ms),
    maxRows: number(fields.max_rows),
    maxBytes: number(fields.max_bytes),
    readOnly: fields.read_only === "1",
    idempotencyKey: fields.idempotency_key,
    pageRows: number(fields.page_rows),
  };
}

async function query(fields) {
  const [on, { sql, name, action }, options] = [session ?? db, fields, optionsOf(fields)];

  if (action === "script") return on.runScript(sql, options);
  if (action === "create_view") return { receipt: await on.createView(name, sql, options) };
  if (action === "replace_view") return { receipt: await on.replaceView(name, sql, options) };
  if (fields.format === "arrow") return on.sqlArrow(sql, options);
  if (options.idempotencyKey) return on.executeIdempotentSql(sql, options);
  if (!options.pageRows) return on.sql(sql, options);
  const pages = [];
  for await (const page of on.sqlPages(sql, options)) pages.push(page);
  return { ...pages[0], rows: pages.flatMap((page) => page.rows), pages: pages.length };
}

/** The words up to a block's end, with a list for each block inside it. */
function takeBlock(words) {
  const block = [];
  while (!["commit", "rollback"].includes(block.at(-1))) {
    const word = words.shift();
    block.push(word === "begin" ? takeBlock(words) : word);
  }
  return block;
}

const ROLLBACK = new Error("rollback");

async function runBlock(tx, block) {
  for (const word of block) {
    if (word === "rollback") throw ROLLBACK;
    if (Array.isArray(word)) await tx.transaction((inner) => runBlock(inner, word)).catch(() => {});
    else if (word !== "commit") await tx.sql(word);
  }
}

/** The binding gives the callback's value and no receipt, so a return stands for a commit. */
async function transaction(fields) {
  try {
    await session.transaction((tx) => runBlock(tx, takeBlock(fields.do)));
    return { receipt: { committed: true } };
  } catch (error) {
    if (error !== ROLLBACK) throw error;
    return { receipt: { committed: false } };
  }
}

const verbs = {
  query,
  transaction,
  async open({ target, tenant, token, user, password, default_timeout_ms }) {
    const auth = user ? { username: user, password } : token && { bearerToken: token };
    const options = { tenant, auth, defaultTimeoutMs: number(default_timeout_ms) };
    db = target.startsWith("http")
      ? new mudguard.RemoteDatabase(target, options)
      : await mudguard.Database.open(target, { ...options, create: true });
  },
  async session() {
    session = await db.session();
  },
  start(fields) {
    started = (session ?? db).startSql(fields.sql, optionsOf(fields));
  },
  async cancel() {
    await started.cancel();
  },
  wait: () => started.result,
  async close() {
    await db?.close();
    db = session = undefined;
  },
};

function describeReceipt({ committed, committedStatements, lastCommitEpoch }) {
  return [
    `committed=${{ true: "yes", false: "no", null: "unknown" }[committed]}`,
    `committed_statements=${committedStatements}`,
    `epoch=${lastCommitEpoch}`,
  ];
}

function describe({ receipt, replayed = false, body, columns = [], rows = [], pages } = {}) {
  return [
    "kind=ok",
    ...(receipt ? describeReceipt(receipt) : []),
    `replayed=${Number(replayed)}`,
    `pages=${pages}`,
    `body=${hex(body ?? "")}`,
    ...columns.map(({ name }) => `column=${name}`),
    ...rows.map((row) => `row=${row.map(writeValue).join(",")}`),
  ];
}

function describeError(error) {
  if (!(error instanceof mudguard.MudguardError)) throw error;
  const message = error.message.replace(/\p{Cc}/gu, " ");
  const kind = KINDS[error.name];
  return [`kind=${kind}`, `code=${error.code}`, `message=${message}`, ...describeReceipt(error)];
}

for await (const line of createInterface({ input: process.stdin })) {
  const [verb, ...pairs] = line.split("\t");
  const fields = { param: [], param_name: [], do: [] };
  for (const [, key, value] of pairs.map((pair) => /^(\w+)=(.*)$/s.exec(pair))) {
    if (Array.isArray(fields[key])) fields[key].push(value);
    else fields[key] = value;
  }
  const answer = await (async () => verbs[verb](fields))().then(describe, describeError);
  console.log(answer.join("\t"));
}
