"""Scenarios for hrana.bats."""

import json
import os
import sqlite3
import subprocess
from pathlib import Path

from client import ENDLESS, Client, file_rows, new_id, open_file, wait_until
from daemon import Daemon, Fault, kill_worker
from wire import (
    AUTOCOMMIT,
    CLOSE,
    Stream,
    batch,
    error,
    execute,
    negated,
    ok,
    rows,
    sequence,
    statement,
    step,
    store,
    transaction,
)

ID, TIMEOUT, KEY = "X-MongrelDB-Query-ID", "X-MongrelDB-Timeout-Ms", "Idempotency-Key"
SERIES = "SELECT value FROM generate_series(1, {})"


def prepared(**settings):
    stream = Stream()
    stream.rows("CREATE TABLE t(n INT UNIQUE)")
    if settings:
        changed = stream.call("PATCH", "/admin/tenants/default", {"settings": settings})
        assert changed.status == 200, changed
    return stream


def stored():
    return [n for (n,) in file_rows("SELECT n FROM t ORDER BY n")]


def token(**terms):
    return Client().call("POST", "/admin/tokens", {"tenant": "default", **terms}).json["token"]


def requests():
    stream = prepared()
    values = [None, -(2**63), -0.5, 1e300, '"\0\n é', b"", bytes(range(256)) * 99 + b"x"]
    assert rows(stream.run("SELECT " + ",".join("?" * len(values)), *values)) == [values]
    assert rows(stream.run("SELECT ?3, :a", 1, 2, 3, 4)) == [[3, 4]]
    assert rows(stream.run("SELECT :a, @a, $a, $b", named={"a": 1, "$b": 2})) == [[1, 1, 1, 2]]
    assert rows(stream.run("SELECT ?, :a", 1, 2, named={"a": 3})) == [[1, 3]]
    assert rows(stream.run("EXPLAIN QUERY PLAN SELECT ?"))
    error(stream.run("SELECT ?, :a", 1), "ARGS_INVALID", "parameter 2 (:a)")
    error(stream.run("SELECT ?", 1, 2), "ARGS_INVALID", "2 values")
    error(stream.run("SELECT :a", named={"a": 1, "@a": 2}), "ARGS_INVALID", '"@a"')
    error(stream.run("-- nothing"), "SQL_NO_STATEMENT")
    error(stream.run("INSERT INTO t VALUES (1); SELECT 2"), "SQL_MANY_STATEMENTS")
    error(stream.run('SELECT "text"'), "SQLITE_ERROR", "single quotes")
    error(stream.run("SELECT CAST(x'ff' AS TEXT)"), "SERIALIZATION_FAILED", "BLOB")

    add = "WITH v(n) AS (VALUES (1), (2)) INSERT INTO t SELECT n FROM v RETURNING n"
    assert stream.run(add, want_rows=False)["response"]["result"] == {
        "cols": [{"name": "n", "decltype": "INT"}],
        "rows": [],
        "affected_row_count": 2,
        "last_insert_rowid": "2",
    }
    assert error(stream.run(add), "SQLITE_CONSTRAINT") == {
        "message": "SQLite error: UNIQUE constraint failed: t.n",
        "code": "SQLITE_CONSTRAINT",
        "extended_code": "SQLITE_CONSTRAINT_UNIQUE",
    }
    results = stream.pipeline(
        store(1, "SELECT n, n, ?2 AS x, :a FROM t"),
        store(1, "SELECT 1"),
        {"type": "describe", "sql_id": 1},
        {"type": "describe", "sql": "PRAGMA foreign_keys = OFF"},
        {"type": "describe", "sql": "DELETE FROM t"},
        {"type": "close_sql", "sql_id": 1},
        execute(1),
        execute("PRAGMA foreign_keys"),
        CLOSE,
    )
    error(results[1], "INVALID_QUERY_OPTIONS", "already")
    assert results[2]["response"]["result"] == {
        "cols": [{"name": "n", "decltype": "INT"}] * 2
        + [{"name": name, "decltype": None} for name in ("x", ":a")],
        "params": [{"name": None}, {"name": "?2"}, {"name": ":a"}],
        "is_explain": False,
        "is_readonly": True,
    }
    assert not results[4]["response"]["result"]["is_readonly"]
    error(results[6], "INVALID_QUERY_OPTIONS", "no SQL text")
    assert (rows(results[7]), stream.baton, stored()) == ([[1]], None, [1, 2])
    results = stream.pipeline(*(store(i, "SELECT 1") for i in range(151)), CLOSE)
    assert results[149]["type"] == "ok"
    error(results[150], "INVALID_QUERY_OPTIONS", "at most 150")


def conditions():
    stream = prepared()
    failed, autocommit = {"type": "error", "step": 1}, {"type": "is_autocommit"}
    cases = [(ok(0), True), (ok(1), False), (failed, True), (ok(2), False), (autocommit, True)]
    cases += [({"type": "error", "step": 2}, False), (negated(negated(failed)), True)]
    for kind, holds in ("and", all), ("or", any):
        for part in [], cases[:2], cases[1:3], cases[:1] * 2, cases[1:2] * 2:
            condition = {"type": kind, "conds": [c for c, _ in part]}
            cases.append((condition, holds(truth for _, truth in part)))
    steps = [step("SELECT 1"), step("SELEKT"), step("SELECT 1", ok(1))]
    (answer,) = stream.pipeline(batch(*steps, *(step("SELECT 1", c) for c, _ in cases)))
    result = answer["response"]["result"]
    ran = [found is not None for found in result["step_results"]]
    assert ran == [True, False, False] + [truth for _, truth in cases]
    assert [i for i, found in enumerate(result["step_errors"]) if found] == [1]

    # What follows a rollback by SQLite does not run on in autocommit.
    script = "BEGIN", "INSERT OR ROLLBACK INTO t VALUES (1), (1)", "INSERT INTO t VALUES (2)"
    results = stream.pipeline(*map(execute, script), AUTOCOMMIT, execute("ROLLBACK"), CLOSE)
    error(results[2], "TRANSACTION_ABORTED")
    assert (results[3]["response"]["is_autocommit"], results[4]["type"]) == (False, "ok")
    stream.pipeline(execute("BEGIN"), execute("INSERT INTO t VALUES (3)"), CLOSE)
    assert stored() == []


def limits():
    stream = prepared(max_output_rows=20_000, max_output_size="1MiB")
    wide = "SELECT zeroblob(1000) FROM generate_series(1, 1000)"
    returning = f"INSERT INTO t {SERIES.format(20_001)} RETURNING n"
    script = wide, "BEGIN", "INSERT INTO t VALUES (0)", returning, "COMMIT", SERIES.format(5000)
    results = stream.pipeline(*map(execute, script), CLOSE)
    error(results[0], "RESPONSE_TOO_LARGE", "1048576 bytes")
    error(results[3], "RESPONSE_TOO_LARGE", "20000 rows")
    assert (len(rows(results[5])), stored()) == (5000, [0])
    results = stream.pipeline(execute(wide), execute("SELECT 1"), CLOSE, headers={KEY: "k"})
    error(results[0], "RESPONSE_TOO_LARGE")
    assert rows(results[1]) == [[1]]

    reader = Stream(token(role="read", max_output_rows=1))
    error(reader.run("DELETE FROM t"), "SQLITE_AUTH", "read-only")
    error(reader.run(SERIES.format(2)), "RESPONSE_TOO_LARGE")
    stream.rows("INSERT INTO t VALUES (1)")
    assert reader.call("GET", "/dump").json["code"] == "RESPONSE_TOO_LARGE"


def rollback_in_planning():
    """Planning opens the table, which reads its rank. SQLite rolls back if that lacks memory."""
    stream = prepared()
    stream.rows("CREATE VIRTUAL TABLE words USING fts5(body)")
    stream.rows("INSERT INTO words(words, rank) VALUES ('rank', format('bm25(%9000000d)', 1))")
    stream.call("PATCH", "/admin/tenants/default", {"settings": {"max_memory": "8MiB"}})
    begin, read = sequence("BEGIN; INSERT INTO t VALUES (1)"), "SELECT * FROM words"
    for plans in execute(read), {"type": "describe", "sql": read}:
        for end in [CLOSE], [execute("ROLLBACK")]:
            results = stream.pipeline(begin, plans, execute("COMMIT"), *end)
            error(results[1], "SQLITE_NOMEM")
            error(results[2], "TRANSACTION_ABORTED")
            assert (stream.answer.json["outcome"]["committed"], stored()) == (False, [])


def outcomes():
    stream, query = prepared(), new_id()
    stream.pipeline(transaction("INSERT INTO t VALUES (1)"), CLOSE, headers={ID: query})
    assert stream.answer.json["outcome"] == stream.status(query)["outcome"]
    assert stream.status(query)["committed_statements"] == 1
    again = stream.call(
        "POST", "/v2/pipeline", {"requests": [execute("DELETE FROM t")]}, {ID: query}
    )
    assert (again.status, again.json["code"]) == (409, "QUERY_ID_CONFLICT")

    script = "INSERT INTO t VALUES (2); INSERT INTO t VALUES (3); INSERT INTO t VALUES (1)"
    error(stream.pipeline(sequence(script))[0], "SQLITE_CONSTRAINT", "COMMITTED 2 writes")
    results = stream.pipeline(execute(ENDLESS), CLOSE, headers={TIMEOUT: "30"})
    error(results[0], "DEADLINE_EXCEEDED", "committed nothing")

    # A failure of the whole query takes the place of the results that had succeeded.
    query, admin = new_id(), Client()
    stream.start_pipeline(
        execute("INSERT INTO t VALUES (4)"), execute(ENDLESS), headers={ID: query}
    )
    wait_until(lambda: admin.status(query).get("statement_index") == 1)
    admin.cancel(query)
    for result in stream.results():
        error(result, "QUERY_CANCELLED_AFTER_COMMIT", "COMMITTED 1 write")
    assert stream.answer.json["outcome"]["committed"]

    # A cancel that is too late for the last commit leaves the request a success.
    query, fence = new_id(), Fault("in-fence", "hold")
    stream.start_pipeline(transaction("INSERT INTO t VALUES (5)"), CLOSE, headers={ID: query})
    fence.wait()
    assert admin.cancel(query)["cancel_outcome"] == "too_late"
    fence.release()
    assert stream.results()[0]["response"]["result"]["step_errors"] == [None] * 4

    admin.cancel(query := new_id())
    error(stream.pipeline(execute("DELETE FROM t"), headers={ID: query})[0], "QUERY_CANCELLED")

    Fault("after-commit", "kill")
    assert "COMMITTED 1 write" in stream.run("INSERT INTO t VALUES (6)")["error"]["message"]
    assert stored() == [1, 2, 3, 4, 5, 6]

    query = new_id()
    stream.start_pipeline(execute(ENDLESS), headers={ID: query})
    admin.wait_for_state(query, "executing")
    stream.close()
    assert admin.wait_for_state(query, "cancelled")["cancellation_reason"] == "client_disconnected"


def late_copy():
    """A request whose statement failed has said "not committed", and must stay so."""
    request, headers = [execute("INSERT INTO t VALUES (1)"), CLOSE], {ID: new_id()}
    with Daemon():
        error(Stream().pipeline(*request, headers=headers)[0], "SQLITE_ERROR", "no such table")
        assert Client().status(headers[ID])["committed"] is False
    with Daemon():
        copy = prepared().call("POST", "/v2/pipeline", {"requests": request}, headers)
        assert (copy.json["code"], stored()) == ("QUERY_ID_CONFLICT", [])


def keys():
    stream = prepared()

    def keyed(key, *sent):
        return stream.pipeline(*sent, CLOSE, headers={KEY: key})

    write = transaction("INSERT INTO t VALUES (1) RETURNING random()", "INSERT INTO t VALUES (2)")
    first, epoch = keyed("a", write), stream.answer.header("X-Mudguard-Epoch")
    assert stream.answer.header("Idempotency-Replayed") == "false"
    assert keyed("a", write) == first
    assert stream.answer.header("Idempotency-Replayed") == "true"
    assert stream.answer.json["outcome"]["last_commit_epoch_text"] == epoch
    error(keyed("a", execute("DELETE FROM t"))[0], "IDEMPOTENCY_KEY_REUSE_MISMATCH")

    add = execute("INSERT INTO t VALUES (3)")
    error(keyed("b", add, add)[0], "SQLITE_CONSTRAINT", "committed nothing")
    error(keyed("b", execute("BEGIN"), add)[0], "IDEMPOTENCY_UNSUPPORTED_IN_TRANSACTION")
    pragma = execute("PRAGMA foreign_keys = OFF")
    error(keyed("b", pragma, add)[0], "IDEMPOTENCY_REQUIRES_SINGLE_WRITE")
    stream.run("BEGIN")
    error(keyed("b", add)[0], "IDEMPOTENCY_UNSUPPORTED_IN_TRANSACTION")
    assert stored() == [1, 2]
    Fault("after-commit", "kill")
    assert keyed("b", add)[0]["type"] == "error"
    assert keyed("b", add)[0]["response"]["result"]["last_insert_rowid"] == "3"
    assert stored() == [1, 2, 3]

    for sql in "DELETE FROM t WHERE n = 3", "DELETE FROM t":
        stream.pipeline(store(1, sql))
        result = keyed("c", execute(1))[0]
    error(result, "IDEMPOTENCY_KEY_REUSE_MISMATCH")


def state():
    stream = prepared(max_sessions=1)

    def holds_worker():
        other = Client()
        answer = other.call("POST", "/sessions")
        if answer.status == 200:
            other.call("DELETE", f"/sessions/{answer.json['session_id']}")
        return answer.status != 200

    for begin, end in [
        (execute("BEGIN DEFERRED"), execute("COMMIT")),
        (execute("PRAGMA foreign_keys = OFF"), execute("PRAGMA foreign_keys = ON")),
        (execute("PRAGMA case_sensitive_like = 1"), execute("PRAGMA case_sensitive_like = 0")),
        (store(1, "SELECT 1"), {"type": "close_sql", "sql_id": 1}),
        (execute("CREATE TEMP TABLE x(n)"), CLOSE),
    ]:
        stream.pipeline(begin)
        assert rows(stream.run("SELECT 1")) and holds_worker(), begin
        assert stream.pipeline(end)[0]["type"] == "ok" and not holds_worker(), end
    stream.pipeline(sequence("PRAGMA cache_size = 99; INSERT INTO t VALUES (1), (2)"))
    assert not holds_worker()
    stream.run("INSERT INTO t VALUES (3)")
    assert rows(stream.run("SELECT last_insert_rowid(), changes(), total_changes()")) == [[3, 1, 3]]


def transactions():
    first, second = prepared(), Stream()
    for stream in first, second:
        stream.pipeline(sequence("BEGIN; SELECT * FROM t"))
    first.pipeline(sequence("INSERT INTO t VALUES (1); COMMIT"))
    error(second.run("INSERT INTO t VALUES (2)"), "SQLITE_BUSY")
    second.run("ROLLBACK")

    # A write that the close would undo fails, unless a commit comes between.
    first.run("BEGIN")
    lost, *_ = first.pipeline(execute("INSERT INTO t VALUES (2)"), AUTOCOMMIT, CLOSE)
    error(lost, "SQLITE_ERROR", "the write would be lost")
    first.run("BEGIN")
    commit = step("COMMIT", negated({"type": "is_autocommit"}))
    kept, _ = first.pipeline(batch(step("UPDATE t SET n = n"), commit), CLOSE)
    assert kept["response"]["result"]["step_errors"] == [None, None]

    # A write gets the turn from a stream that is idle with it.
    first.call(
        "PATCH", "/admin/tenants/default", {"settings": {"idle_transaction_timeout": "50ms"}}
    )
    second.run("BEGIN IMMEDIATE")
    first.run("INSERT INTO t VALUES (3)")
    error(second.run("INSERT INTO t VALUES (4)"), "TRANSACTION_ABORTED")
    assert second.run("ROLLBACK")["type"] == "ok" and stored() == [1, 3]


def batons():
    def lost(stream):
        """Its transaction is gone. Nothing runs until it has been rolled back."""
        error(stream.run("INSERT INTO t VALUES (2)"), "STREAM_EXPIRED")
        for _ in range(2):
            error(stream.run("INSERT INTO t VALUES (2)"), "TRANSACTION_ABORTED")
        assert stream.run("ROLLBACK")["type"] == "ok"
        assert rows(stream.run("SELECT count(*) FROM t")) == [[0]]

    def writing():
        stream = Stream(owner)
        stream.cursor(step("BEGIN"), step("INSERT INTO t VALUES (1)"))
        return stream

    def reconnected(baton):
        stream = Stream(owner)
        stream.baton = baton
        return stream

    with Daemon() as daemon:
        admin, owner = prepared(), token(role="write")
        idle, open_one = Stream(owner), writing()
        idle.cursor(step(SERIES.format(10_000)))
        for stranger in admin, Stream(token(role="write")):
            for baton in idle.baton, open_one.baton, "made up":
                body = {"baton": baton, "requests": [execute("COMMIT")]}
                answer = stranger.call("POST", "/v2/pipeline", body)
                assert answer.status == 400 and "baton" in answer.json["message"], answer
        stale = open_one.baton
        assert rows(open_one.run("SELECT n FROM t")) == [[1]]
        lost(reconnected(stale))

        stream, query = writing(), new_id()
        stream.start_pipeline(execute(ENDLESS), headers={ID: query})
        admin.wait_for_state(query, "executing")
        kill_worker(admin.live_queries()[query]["pid"])
        error(stream.results()[0], "STREAM_EXPIRED")
        error(stream.run("COMMIT"), "TRANSACTION_ABORTED")

        stream = writing()
        error(stream.pipeline(execute(ENDLESS), headers={TIMEOUT: "30"})[0], "DEADLINE_EXCEEDED")
        error(stream.run("COMMIT"), "TRANSACTION_ABORTED")

        open_one = writing()
        daemon.crash()
        daemon.start()
        assert rows(reconnected(idle.baton).run("SELECT 1")) == [[1]]
        lost(reconnected(open_one.baton))


def cursors():
    stream = prepared(max_output_rows=50_000)
    nothing = {"affected_row_count": 0, "last_insert_rowid": None}
    entries = stream.cursor(step("SELECT 1 AS a"), step("SELECT 2", negated(ok(0))), step("SELEKT"))
    assert error(entries.pop(), "SQLITE_ERROR") and entries == [
        {"type": "step_begin", "step": 0, "cols": [{"name": "a", "decltype": None}]},
        {"type": "row", "row": [{"type": "integer", "value": "1"}]},
        {"type": "step_end", **nothing},
    ]
    # No row of a write is shown unless it stands.
    stream.rows("CREATE TABLE c(n REFERENCES t(n) DEFERRABLE INITIALLY DEFERRED)")
    (entry,) = stream.cursor(step(f"INSERT INTO c {SERIES.format(9000)} RETURNING n"))
    error(entry, "SQLITE_CONSTRAINT", "FOREIGN KEY")

    entries = stream.cursor(step(SERIES.format(50_001)), step("SELECT 1 WHERE 0"))
    assert stream.answer.header("Transfer-Encoding") == "chunked"
    assert [int(entry["row"][0]["value"]) for entry in entries[1:-3]] == list(range(1, 50_001))
    error(entries[-3], "RESPONSE_TOO_LARGE")
    assert entries[-1] == {"type": "step_end", **nothing}

    # A row arrives while its query runs, and the end of that query is told.
    admin = Client()
    for hangs_up in False, True:
        query = new_id()
        stream.start_cursor(step(f"SELECT 1 UNION ALL SELECT ({ENDLESS})"), headers={ID: query})
        response = stream.connection.getresponse()
        first, _, row = (json.loads(response.readline()) for _ in range(3))
        assert (first["query_id"], row["type"]) == (query, "row")
        if hangs_up:
            stream.close()
            admin.wait_for_state(query, "cancelled")
        else:
            admin.cancel(query)
            error(json.loads(response.read()), "QUERY_CANCELLED")

    # A reader that has stalled is left whole lines.
    stream, query = Stream(), new_id()
    wide = "SELECT format('%999d', value) FROM generate_series(1, 50000)"
    stream.start_cursor(step(wide), headers={ID: query})
    response = stream.connection.getresponse()
    response.read(100_000)
    response.readline()
    admin.cancel(query)
    assert [json.loads(line) for line in response][-1]["type"] == "error"


def refusals():
    client = Client()
    value = {"type": "integer", "value": str(2**63)}
    for sent, words in [
        ([{"type": "open_stream"}], 'request 0: unknown type of request: "open_stream"'),
        ([execute("CREATE TABLE t(n)"), CLOSE, CLOSE], "request 2: no request may follow"),
        ([batch(step("SELECT 1", ok(0)))], "an earlier step"),
        ([execute("SELECT 1", sql_id=1)], 'one of "sql" and "sql_id"'),
        ([execute("SELECT '\0'")], "without NUL"),
        ([{"type": "execute", "stmt": statement("SELECT ?") | {"args": [value]}}], "64 bits"),
        (None, '"requests" must be an array'),
    ]:
        answer = client.call("POST", "/v2/pipeline", {"requests": sent})
        assert answer.status == 400 and words in answer.json["message"], answer
    assert client.rows("SELECT name FROM sqlite_master") == []
    answer = client.call("POST", "/v2/pipeline", b"{")
    assert answer.status == 400 and answer.json["message"] == answer.json["error"]
    assert Client(tenant="none").call("POST", "/v2/pipeline").json["message"] == "no such tenant"

    assert client.call("POST", "/admin/drain", {}).status in (200, 202)
    for sent in [execute("SELECT 1")], [execute("SELECT 1"), CLOSE]:
        answer = client.call("POST", "/v2/pipeline", {"requests": sent})
        assert answer.status == 503 and "the server is draining" in answer.json["message"], answer
    assert client.call("DELETE", "/admin/drain").status == 200

    stranger = Client("no such token", tenant="default")
    assert [stranger.call("GET", path).status for path in ("/v2", "/v3", "/dump")] == [
        200,
        200,
        401,
    ]
    for method, path, headers, words in [
        ("GET", "", {"Upgrade": "websocket"}, b"use a URL that starts with http"),
        ("GET", "/", {"Upgrade": "websocket"}, b"use a URL that starts with http"),
        ("GET", "/v3-protobuf", {}, b"use JSON"),
        ("POST", "/v3-protobuf/pipeline", {}, b"use JSON"),
        ("POST", "/v1/execute", {}, b"version 2 or 3"),
    ]:
        answer = stranger.call(method, path, b"", headers)
        assert answer.status >= 400 and words in answer.body, answer


def large_body():
    """It goes to a parser's thread, so the loop answers meanwhile."""
    stream, parser = prepared(), Fault("before-parse", "hold")
    stream.start_pipeline(transaction(*(f"INSERT INTO t VALUES ({n})" for n in range(3000))), CLOSE)
    parser.wait()
    assert Client().scalar("SELECT count(*) FROM t") == 0
    parser.release()
    stream.results()
    assert stored() == list(range(3000))

    parser = Fault("before-parse", "hold")
    body = {"requests": [execute("DELETE FROM t" + " " * 20_000)]}
    late = stream.call("POST", "/v2/pipeline", body, {TIMEOUT: "50"})
    assert (late.status, late.json["code"]) == (504, "DEADLINE_EXCEEDED")
    parser.wait()
    parser.release()
    assert len(stored()) == 3000


def dump():
    client = Client()
    client.rows("""
        CREATE TABLE "a ""b"(id INTEGER PRIMARY KEY AUTOINCREMENT, "v'", twice AS (id * 2));
        INSERT INTO "a ""b"("v'") VALUES (NULL), (-9223372036854775808), (0.1), (2.0), (-9e999),
            ('it''s' || char(10)), (char(13, 10)), (char(97, 0, 98)), (CAST(x'ff' AS TEXT)), (x''),
            (randomblob(70000)), ('gone');
        DELETE FROM "a ""b" WHERE id = 12;
        CREATE TABLE log(n PRIMARY KEY REFERENCES "a ""b") WITHOUT ROWID;
        CREATE TRIGGER logs AFTER INSERT ON "a ""b" BEGIN INSERT INTO log VALUES (new.id); END;
        CREATE VIRTUAL TABLE words USING fts5(body);
        INSERT INTO words VALUES ('hello world');
        ANALYZE""")
    client.rows("CREATE VIEW v AS SELECT 1 -- comment")
    client.rows("CREATE INDEX i ON log(n) /* unclosed", idempotency_key="k")
    text = client.call("GET", "/dump").body
    assert b"_mg_" not in text
    path = Path(os.environ["BATS_TEST_TMPDIR"], "dump.sql")
    path.write_bytes(text)
    client.call("POST", "/admin/tenants", {"name": "copy"})
    load = ["mgctl", "sql", os.environ["DATA"], "--tenant", "copy", "-f", path]
    subprocess.run(load, check=True)
    plain = sqlite3.connect(":memory:")
    plain.executescript(text.decode())
    for query in [
        """SELECT id, typeof("v'"), hex("v'"), twice FROM "a ""b" """,
        "SELECT * FROM sqlite_sequence",
        "SELECT count(*) FROM log",
        "SELECT type, name FROM sqlite_master WHERE name NOT LIKE 'sqlite%' ORDER BY name",
    ]:
        assert file_rows(query) == file_rows(query, "copy") == plain.execute(query).fetchall(), (
            query
        )
    with open_file("copy") as copy:
        assert copy.execute("SELECT body FROM words('hello')").fetchall() == [("hello world",)]


def dump_without_autoincrement():
    """sqlite_sequence outlives the last table that needs it, and the copy will not have one."""
    client = Client()
    client.rows("""
        CREATE TABLE gone(id INTEGER PRIMARY KEY AUTOINCREMENT);
        DROP TABLE gone;
        CREATE TABLE t("autoincrement" DEFAULT 'AUTOINCREMENT');
        INSERT INTO t VALUES (1)""")
    plain = sqlite3.connect(":memory:")
    plain.executescript(client.call("GET", "/dump").body.decode())
    assert plain.execute("SELECT * FROM t").fetchall() == [(1,)]


def native():
    """The native client, whose server restarts when it asks."""
    with Daemon() as daemon:
        daemon.command[3] = os.environ["URL"].removeprefix("http://")
        Client().call("POST", "/admin/tenants", {"name": "app"})
        os.environ["TOKEN"] = token(tenant="app", role="write")
        command = ["node", Path(__file__).with_name("clients.mjs"), "native"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as node:
            assert node.stdout.readline() == b"restart\n"
            daemon.crash()
            daemon.start()
            node.communicate(b"\n")
        assert node.returncode == 0
