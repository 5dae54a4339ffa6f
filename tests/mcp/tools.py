"""Scenarios for mcp.bats."""

import json
import os
import subprocess

from client import ENDLESS, Client, file_rows, in_parallel, wait_until

NEW = "2026-07-28"
META = {
    "io.modelcontextprotocol/protocolVersion": NEW,
    "io.modelcontextprotocol/clientCapabilities": {},
}
SHOP = """
CREATE TABLE users(id INTEGER PRIMARY KEY, email TEXT NOT NULL UNIQUE, secret TEXT DEFAULT 'x');
CREATE TABLE orders(id INTEGER PRIMARY KEY, user INT REFERENCES users(id) ON DELETE CASCADE,
    "net total" REAL);
CREATE INDEX by_user ON orders(user, "net total");
CREATE TABLE audit(what);
CREATE TRIGGER gone AFTER DELETE ON orders BEGIN INSERT INTO audit VALUES (old.id); END;
INSERT INTO users VALUES (1, 'a@example.com', 'hunter2'), (2, 'b@example.com', 'swordfish');
INSERT INTO orders VALUES (1, 1, 1.5), (2, 1, 2.5), (3, 1, 3.5), (4, 2, 4.5)"""


def message(method, id=1, **params):
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params}


class Agent(Client):
    def use(self, name, **arguments):
        body = message("tools/call", name=name, arguments=arguments, _meta=META)
        headers = {"MCP-Protocol-Version": NEW, "Mcp-Method": "tools/call", "Mcp-Name": name}
        answer = self.call("POST", "/mcp", body, headers)
        assert answer.status == 200, answer
        result = answer.json["result"]
        self.text = result["content"][0]["text"]
        assert json.loads(self.text) == result["structuredContent"]
        assert result["isError"] == ("error" in result["structuredContent"])
        return result["structuredContent"]

    def pages(self, name, **arguments):
        page = self.use(name, **arguments)
        yield page
        while "next_cursor" in page:
            page = self.use(name, cursor=page["next_cursor"])
            yield page


def shop():
    agent = Agent()
    agent.rows(SHOP)
    return agent


def token(**terms):
    answer = Client().call("POST", "/admin/tokens", {"tenant": "default", **terms})
    return answer.json["token"]


def fails(result, code, words):
    assert (result.get("error"), result.get("committed")) == (code, False), result
    assert words in result["message"] + result.get("advice", ""), result


def protocol():
    def error(body, **headers):
        answer = Client().call(
            "POST", "/mcp", body, {k.replace("_", "-"): v for k, v in headers.items()}
        )
        return answer.status, answer.json.get("error", {}).get("code")

    new = {"MCP_Protocol_Version": NEW, "Mcp_Method": "tools/list"}
    listing = message("tools/list", _meta=META)
    assert error(listing, **new) == (200, None)
    assert error(listing, **new, Origin="http://localhost:3000") == (200, None)
    assert error(listing, **new, Origin="http://localhost.example.com") == (403, -32600)
    assert error(listing, MCP_Protocol_Version=NEW) == (400, -32020)
    assert error(listing, Mcp_Method="tools/list") == (400, -32020)
    assert error(message("tools/list"), **new) == (400, -32602)
    assert error(message("ping"), MCP_Protocol_Version="1999-01-01") == (400, -32022)
    assert error(message("ping", _meta=META), **{**new, "Mcp_Method": "ping"}) == (404, -32601)
    assert error(message("prompts/list")) == (200, -32601)
    assert error(message("tools/call", name="drop")) == (200, -32602)
    call = message("tools/call", name="describe", _meta=META)
    new["Mcp_Method"] = "tools/call"
    assert error(call, **new, Mcp_Name="query") == (400, -32020)
    assert error(call, **new, Mcp_Name="=?base64?ZGVzY3JpYmU=?=") == (200, None)
    assert error(b"{") == (400, -32700)
    assert error(message("ping", id=None)) == error({"id": 1, "method": "ping"}) == (400, -32600)
    assert error([message("ping")])[1] == -32600
    assert Client().call("GET", "/mcp").status == 405
    assert Client("wrong").call("POST", "/mcp", listing).status == 401
    for wish, given in ("2025-06-18", "2025-06-18"), ("2099-01-01", "2025-11-25"):
        started = Client().call("POST", "/mcp", message("initialize", protocolVersion=wish))
        assert started.json["result"]["protocolVersion"] == given


def describe():
    agent = shop()
    agent.rows(
        "CREATE VIRTUAL TABLE notes USING fts5(body); CREATE TABLE lost(n);"
        "CREATE VIEW broken AS SELECT n FROM lost; DROP TABLE lost"
    )
    orders = 'id INTEGER PK, user INT -> users.id CASCADE, "net total" REAL'
    users = "id INTEGER PK, email TEXT NOT NULL, secret TEXT DEFAULT 'x'"
    assert agent.use("describe")["rows"] == [
        ["table", "audit", "what", None],
        ["view", "broken", "(cannot be opened)", None],
        ["virtual", "notes", "body", None],
        ["table", "orders", orders, "(user, net total)"],
        ["table", "users", users, "UNIQUE(email)"],
    ]
    for search, found in ("USER", ["orders", "users"]), ("mail", ["users"]), ("%", []):
        assert [row[1] for row in agent.use("describe", search=search)["rows"]] == found

    columns = [f"column_{n} TEXT" for n in range(1500)]
    agent.rows(f"CREATE TABLE wide({', '.join(columns)})")
    pages = list(agent.pages("describe", search="wide"))
    assert len(pages) > 1
    assert ", ".join(row[2] for page in pages for row in page["rows"]) == ", ".join(columns)


def query():
    agent = shop()
    assert agent.use("query", sql="SELECT :n + 1 AS n, x'ff' AS b", params={"n": 1})["rows"] == [
        [2, {"blob": "ff"}]
    ]
    values = []
    for page in agent.pages("query", sql="SELECT * FROM generate_series(1, 900)", max_tokens=300):
        assert len(agent.text) <= 4 * 300 and page["total_rows"] == 900
        values += page["rows"]
    assert values == [[n] for n in range(1, 901)]
    first = agent.use("query", sql="SELECT * FROM generate_series(1, 9000)")
    assert 4 * 3000 < len(agent.text) <= 4 * 4000
    columns = ", ".join(f"value AS a_column_with_the_number_{n}" for n in range(60))
    wide = f"SELECT {columns} FROM generate_series(1, 20)"
    sizes = [len(agent.text) for _ in agent.pages("query", sql=wide, max_tokens=1000)]
    assert len(sizes) > 1 and max(sizes) <= 4 * 1000, sizes
    fails(agent.use("query", sql=wide, max_tokens=500), "RESULT_LIMIT_EXCEEDED", "raise max_tokens")
    stranger = Agent(token(role="read"))
    fails(stranger.use("query", cursor=first["next_cursor"]), "SQL_CURSOR_NOT_FOUND", "again")

    for sql in (
        "DELETE FROM users",
        "SELECT 1; DELETE FROM users",
        "WITH x AS (SELECT 1) DELETE FROM users RETURNING id",
        "PRAGMA user_version = 3",
    ):
        fails(agent.use("query", sql=sql), "PAGINATION_REQUIRES_SINGLE_READ_QUERY", "execute")
    assert file_rows("SELECT count(*) FROM users") == [(2,)]
    fails(agent.use("query", sql="SELECT zeroblob(99999)"), "RESULT_LIMIT_EXCEEDED", "substr")
    fails(agent.use("query", sql=ENDLESS, timeout_ms=20), "DEADLINE_EXCEEDED", "20ms")
    fails(agent.use("query", sqll="SELECT 1"), "INVALID_QUERY_OPTIONS", 'did you mean "sql"')
    fails(agent.use("query"), "INVALID_QUERY_OPTIONS", '"sql" is missing')


def execute():
    agent = shop()
    add = {"sql": "INSERT INTO audit VALUES (?) RETURNING rowid", "params": ["once"]}
    answers = in_parallel(*[lambda: Agent().use("execute", **add)] * 4)
    assert sorted(answer["replayed"] for answer in answers) == [False, True, True, True]
    assert len({(answer["query_id"], answer["epoch"]) for answer in answers}) == 1
    for answer in answers:
        assert (answer["committed"], answer["rows"]) == (True, [[1]])
        assert answer["tables"] == [{"table": "audit", "inserted": 1}]
    assert "idempotency_key" in agent.use("execute", **add)["note"]
    assert file_rows("SELECT count(*) FROM audit") == [(1,)]
    [(left,)] = file_rows("SELECT expires_at_ms / 1000 - unixepoch() FROM sqlite_mg_keys")
    assert 500 < left <= 601

    bare = [{}, {"params": []}, {"params": {}}]
    again = [agent.use("execute", sql="DELETE FROM orders WHERE id = 9", **more) for more in bare]
    assert [answer["replayed"] for answer in again] == [False, True, True]
    assert not agent.use("execute", **add, idempotency_key="again")["replayed"]
    assert agent.use("execute", **add, idempotency_key="again")["replayed"]
    assert not Agent(token(role="write")).use("execute", **add)["replayed"]
    reused = agent.use("execute", sql="DELETE FROM audit", idempotency_key="again")
    fails(reused, "IDEMPOTENCY_KEY_REUSE_MISMATCH", "of its own")

    half = "DELETE FROM audit; UPDATE users SET email = NULL"
    fails(agent.use("execute", sql=half), "CONSTRAINT_FAILED", "users.email")
    for sql in "SELECT 1", "BEGIN; DELETE FROM audit; COMMIT":
        fails(agent.use("execute", sql=sql), "IDEMPOTENCY_REQUIRES_SINGLE_WRITE", "BEGIN")
    much = "DELETE FROM audit RETURNING zeroblob(9000)"
    fails(agent.use("execute", sql=much), "RESULT_LIMIT_EXCEEDED", "RETURNING")
    assert "max_output" not in agent.text
    for tool in "execute", "rehearse":
        refused = Agent(token(role="read")).use(tool, sql="DELETE FROM audit")
        fails(refused, "NOT_AUTHORIZED", "read-only")
    assert file_rows("SELECT count(*) FROM audit") == [(3,)]


def flag(value, **more):
    return Agent().use("execute", sql="UPDATE flag SET up = ?, n = n + 1", params=[value], **more)


def repeats():
    Agent().rows("CREATE TABLE flag(up, n); INSERT INTO flag VALUES (0, 0)")
    first, _ = flag(1), flag(0)
    again = flag(1)
    assert (again["error"], again["committed"]) == ("AMBIGUOUS_REPEAT", None), again
    assert again["earlier"] == {**first, "replayed": True} and "idempotency_key" in again["advice"]
    assert file_rows("SELECT * FROM flag") == [(0, 2)]
    assert not flag(1, idempotency_key="k")["replayed"]
    flag(2)
    Client(token(role="write")).rows("UPDATE flag SET up = 0")
    assert flag(2)["error"] == "AMBIGUOUS_REPEAT"
    assert flag(1, idempotency_key="k")["replayed"]
    flag(3)


def repeats_after_restart():
    assert flag(3)["replayed"] and flag(1)["error"] == "AMBIGUOUS_REPEAT"
    assert file_rows("SELECT * FROM flag") == [(3, 5)]


def rehearse():
    agent = shop()
    agent.rows("CREATE VIRTUAL TABLE notes USING fts5(body); INSERT INTO notes VALUES (1), (2)")
    state = "SELECT * FROM users, orders, sqlite_schema, sqlite_mg_state"
    before = file_rows(state)
    report = agent.use("rehearse", sql="DELETE FROM users WHERE id = ?", params=[1])
    assert report["committed"] is False and "schema" not in report
    assert report["tables"] == [
        {"table": "users", "deleted": 1},
        {"table": "orders", "deleted": 3},
        {"table": "audit", "inserted": 3},
    ]
    report = agent.use("rehearse", sql='UPDATE orders SET "net total" = 0.1 WHERE id = 4')
    old = {"id": 4, "user": 2, "net total": 4.5}
    assert report["samples"] == [{"table": "orders", "before": old, "after": {"net total": 0.1}}]
    report = agent.use(
        "rehearse",
        sql="""CREATE TABLE t(text, blob, big, same REAL, none, word);
            INSERT INTO t VALUES (format('a%.99c', 'é'), x'01', 1 << 60, 2, NULL, 'ab');
            UPDATE t SET text = text || '!', blob = x'02', big = big + 1, same = 2, word = 'cd'""",
    )
    assert report["samples"][1]["after"] == {
        "text": "a" + "é" * 59 + "...",
        "blob": "(1 bytes)",
        "big": {"int": str(2**60 + 1)},
        "word": "cd",
    }, report
    report = agent.use(
        "rehearse", sql="DROP TABLE orders; ALTER TABLE users ADD name; CREATE VIEW v AS SELECT 1"
    )
    assert report["tables"] == [{"table": "orders", "deleted": 4}]
    assert report["schema"] == {
        "altered": ["table users"],
        "created": ["view v"],
        "dropped": ["index by_user", "table orders", "trigger gone"],
    }
    report = agent.use(
        "rehearse",
        sql="""CREATE TABLE main."a b" AS SELECT * FROM orders;
            CREATE TABLE IF NOT EXISTS users AS SELECT 1; DROP TABLE notes""",
    )
    assert report["tables"][0] == {"table": "a b", "inserted": 4}, report
    assert {"table": "notes_content", "deleted": 2} in report["tables"], report
    assert all(row["table"].startswith("notes_") for row in report["tables"][1:]), report
    deferred = """CREATE TABLE c(u REFERENCES users DEFERRABLE INITIALLY DEFERRED);
        INSERT INTO c VALUES (9)"""
    for tool in "rehearse", "execute":
        fails(agent.use(tool, sql=deferred), "CONSTRAINT_FAILED", "FOREIGN KEY")
    assert file_rows(state) == before


def scoped():
    shop()
    agent = Agent(token(role="data", deny=["users.secret", "audit"]))
    assert [row[1:3] for row in agent.use("describe", search="e")["rows"]][1:] == [
        ["users", "id INTEGER PK, email TEXT NOT NULL"]
    ]
    assert agent.use("describe", search="secret")["rows"] == []
    assert agent.use("describe", search="audit")["rows"] == []
    fails(agent.use("query", sql="SELECT secret FROM users"), "NOT_AUTHORIZED", "secret")
    report = agent.use("rehearse", sql="UPDATE users SET email = 'c' WHERE id = 2")
    assert report["samples"][0]["before"] == {"id": 2, "email": "b@example.com"}
    assert agent.use("execute", sql="DROP TABLE orders")["error"] == "NOT_AUTHORIZED"


def cancel():
    def start():
        client = Client()
        session = client.call("POST", "/mcp", message("initialize")).header("Mcp-Session-Id")
        client.headers["Mcp-Session-Id"] = session
        call = message("tools/call", id=0, name="query", arguments={"sql": ENDLESS})
        client.send("POST", "/mcp", call)
        return client

    def stop(client, by):
        notice = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 0}}
        session = {"Mcp-Session-Id": client.headers["Mcp-Session-Id"]}
        assert by.call("POST", "/mcp", notice, session).status == 202

    admin, clients = Client(), [start(), start()]
    wait_until(lambda: len(admin.live_queries()) == 2)
    stop(clients[0], Client(token(role="write")))
    for left, client in zip((2, 1), clients, strict=True):
        assert len(admin.live_queries()) == left
        stop(client, admin)
        assert client.receive().json["result"]["structuredContent"]["error"] == "QUERY_CANCELLED"


def relay():
    def start(lines, **variables):
        return subprocess.run(
            ["mgctl", "mcp", os.environ["DATA"]],
            input="".join(line + "\r\n" for line in lines),
            env={name: os.environ[name] for name in os.environ.keys() - {"MG_TOKEN"}} | variables,
            capture_output=True,
            text=True,
            check=False,
        )

    def run(lines, **variables):
        done = start(lines, **variables)
        assert done.returncode == 0, done
        return {answer.get("id"): answer for answer in map(json.loads, done.stdout.splitlines())}

    drop = message("tools/call", id="a", name="execute", arguments={"sql": "CREATE TABLE t(n)"})
    lines = ["\ufeff" + json.dumps(message("ping")), "", "not json", json.dumps(drop)]
    answers = run(lines, MG_TOKEN=token(role="read"))
    assert answers[1]["result"] == {} and answers[None]["error"]["code"] == -32700
    assert answers["a"]["result"]["structuredContent"]["error"] == "NOT_AUTHORIZED"
    empty = start(lines, MG_TOKEN="")
    assert (empty.returncode, empty.stdout) == (2, "") and "token is empty" in empty.stderr, empty
    assert run(lines)["a"]["result"]["structuredContent"]["committed"]
    assert "error" in run(lines, MG_TOKEN="wrong")["a"]
