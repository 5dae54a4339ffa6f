import asyncio
import json
import os
import pickle
import tempfile
from types import MappingProxyType

import mudguard
from client import ENDLESS
from mudguard import dbapi
from support import on_return, raises, run_tests, stored


def test_values(db):
    given = [True, bytearray(b"a"), memoryview(b"abc")[::2], "\udcff"]
    assert db.sql("SELECT ?, ?, ?, ?", given).rows == [(1, b"a", b"ac", "\udcff")]
    assert db.sql("SELECT :a", MappingProxyType({"a": 1}))[0] == (1,)
    assert db.sql_rows('SELECT 1 a, 2 a, 3 "a:1"') == [{"a": 1, "a:2": 2, "a:1": 3}]
    assert json.loads(db.sql_json("SELECT 1 n")) == [{"n": 1}]
    result = db.batch([("INSERT INTO t VALUES (?)", [5]), "SELECT n FROM t"])
    assert [(t.rows, t.last_insert_rowid) for t in result.tables] == [([], 1), ([(5,)], None)]


def test_bad_arguments(db):
    for kind, text, params, options in [
        (TypeError, "list or a tuple", "a", {}),
        (TypeError, "parameter 1 must be", [object()], {}),
        (OverflowError, "parameter 1", [2**63], {}),
        (mudguard.UsageError, "NaN", [float("nan")], {}),
        (TypeError, "timeout", [1], {"timeout": 1}),
        (ValueError, "above zero", [1], {"timeout_ms": 0}),
        (ValueError, "null character", [1], {"idempotency_key": "a\0b"}),
    ]:
        with raises(kind, text):
            db.sql("INSERT INTO t VALUES (?)", params, **options)
    with raises(mudguard.UsageError, "NUL"):
        db.sql("INSERT INTO t VALUES (1)\0, (2)")
    with raises(mudguard.UsageError, "the batch is empty"):
        db.batch([])
    with raises(ValueError, "http"):
        mudguard.RemoteDatabase("example")
    assert stored(db) == []


def test_unknown_options(db):
    delete, session = "DELETE FROM t", db.session()
    db.sql("INSERT INTO t VALUES (1)")
    session.prepare("wipe", delete)
    for call, arguments, option, hint in [
        (db.sql, [delete], "readOnly", "did you mean 'read_only'?"),
        (db.start_sql_rows, [delete], "readonly", "did you mean 'read_only'?"),
        (db.stream_arrow, [delete], "maxRows", "did you mean 'max_rows'?"),
        (db.batch, [[delete]], "batch", "the options are timeout_ms, query_id"),
        (db.sql, [delete], "cursor", "the options are"),
        (db.sql_json, [delete], "name", "the options are"),
        (db.run_script, [delete], "imutable", "did you mean 'immutable'?"),
        (db.sql_page, ["SELECT 1"], "pageRows", "did you mean 'page_rows'?"),
        (db.continue_sql_page, ["c"], "timeout", "did you mean 'timeout_ms'?"),
        (db.drop_view, ["v"], "module", "the options are"),
        (session.execute, ["wipe"], "read_only", "the options are"),
        (session.deallocate, ["wipe"], "queryId", "did you mean 'query_id'?"),
        (db.post, ["/sql", {"sql": delete}], "read_only", "the options are"),
        (db.call, ["POST", "/sql", {"sql": delete}], "timout", "did you mean 'timeout'?"),
        (db.migrate, [[]], "dryRun", "did you mean 'dry_run'?"),
        (db.baseline, [[]], "directory", "the options are"),
        (mudguard.check_migrations, [[]], "placeholder", "did you mean 'placeholders'?"),
        (mudguard.Database, [os.environ["URL"]], "tennant", "did you mean 'tenant'?"),
        (dbapi.connect, [os.environ["URL"]], "auto_commit", "did you mean 'autocommit'?"),
    ]:
        with raises(TypeError, f"unknown option '{option}'; {hint}"):
            call(*arguments, **{option: True})
    with raises(TypeError, "did you mean 'read_only'?"):
        asyncio.run(db.sql_async(delete, readOnly=None))
    assert stored(db) == [1]


def test_timeouts(db):
    assert db.run_script("SELECT 1", {}, True, timeout=1e300).rows == [(1,)]
    db.set_default_query_timeout(0.02)
    assert db.default_query_timeout() == 0.02
    with raises(mudguard.QueryTimeoutError) as caught:
        db.run_script(ENDLESS, timeout=600)
    copy = pickle.loads(pickle.dumps(caught.error))
    assert (copy.code, copy.committed, copy.terminal) == ("DEADLINE_EXCEEDED", False, True)
    db.set_default_query_timeout(None)
    assert db.default_query_timeout() is None


def test_transactions(db):
    with db.transaction() as tx:
        tx.sql("INSERT INTO t VALUES (1)")
        with raises(ZeroDivisionError), tx.transaction():
            tx.sql("INSERT INTO t VALUES (2)")
            raise ZeroDivisionError
        assert (tx.transaction_state, stored(db)) == ("open", [])
    assert tx.commit_receipt.committed
    with db.session() as session:
        with raises(mudguard.TransactionAbortedError), session.transaction():
            session.sql("INSERT INTO t VALUES (3)")
            with raises(mudguard.QueryTimeoutError):
                session.sql(ENDLESS, timeout_ms=20)
        assert session.transaction_state == "none"
    assert stored(db) == [1]


def test_a_block_that_cannot_begin_undoes_only_its_own(db):
    with db.session() as session:
        with (
            raises(ZeroDivisionError),
            on_return("query_run", lambda: 1 / 0),
            session.transaction(),
        ):
            pass
        assert session.transaction_state == "none"
        session.sql("BEGIN; INSERT INTO t VALUES (1)")
        with raises(ZeroDivisionError), on_return("query", lambda: 1 / 0), session.transaction():
            pass
        session.sql("COMMIT")
    assert stored(db) == [1]


def test_prepared_statements(db):
    with db.session() as session:
        session.prepare("next", "SELECT ? + 1", ["INT64"])
        assert session.execute("next", [1]).rows == [(2,)]
        assert session.start_execute("next", [2]).result().rows == [(3,)]
        assert asyncio.run(session.execute_async("next", [3])).rows == [(4,)]
        assert json.loads(session.execute_json("next", [4])) == [{"? + 1": 5}]
        assert session.execute_arrow("next", [5]).startswith(b"ARROW1")
        session.deallocate("next")
        with raises(mudguard.RefusedError):
            session.execute("next", [1])


def test_async_forms(db):
    async def main():
        await db.run_script_async("INSERT INTO t VALUES (1), (2)")
        await db.batch_async(["INSERT INTO t VALUES (3)"])
        keyed = "INSERT INTO t VALUES (4)"
        for replayed in False, True:
            result = await db.execute_idempotent_sql_async(keyed, idempotency_key="k")
            assert result.replayed is replayed
        page = await db.sql_page_async("SELECT n FROM t ORDER BY n", page_rows=3)
        last = await db.continue_sql_page_async(page.next_cursor)
        assert (last.rows, last.offset, last.total_rows, last.next_cursor) == ([(4,)], 3, 4, None)
        assert (await db.sql_arrow_async("SELECT 1")).startswith(b"ARROW1")
        assert await db.sql_json_async("SELECT 1 n") == b'[{"n":1}]'
        page = await db.sql_json_page_async("SELECT n FROM t", page_rows=3, projection=["n"])
        assert await db.continue_sql_json_page_async(page.next_cursor) == b'[{"n":4}]'
        await db.create_virtual_table_async("words", "fts5", ["body"])
        await db.create_view_async("v", "SELECT 1")
        await db.replace_view_async("v", "SELECT count(*) FROM words")
        assert db.sql("SELECT * FROM v").rows == [(0,)]
        await db.drop_view_async("v")
        await db.drop_virtual_table_async("words")
        assert db.sql("SELECT 1 FROM sqlite_master WHERE name IN ('v', 'words')").rows == []

    asyncio.run(main())


def test_json_pages(db):
    page = db.sql_json_page("VALUES (1), (2), (?)", [3], page_rows=2, projection=["column1"])
    assert json.loads(page) == [{"column1": 1}, {"column1": 2}] and page.expires_at_ms > 0
    last = db.continue_sql_json_page(page.next_cursor)
    assert (last, last.offset, last.total_rows, last.next_cursor) == (
        b'[{"column1":3}]',
        2,
        3,
        None,
    )


def test_rows_that_take_many_slices(db):
    series = "WITH RECURSIVE c(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM c LIMIT 9000)"
    sql = f"{series} SELECT n, 'x' || n, zeroblob(n % 200) FROM c"
    rows = [(n, f"x{n}", bytes(n % 200)) for n in range(9000)]
    tables = db.batch([sql, "SELECT 1 WHERE 0", sql]).tables
    assert [table.rows for table in tables] == [rows, [], rows]


def test_streams(db):
    endless = ENDLESS.replace("count(*)", "n")
    with db.stream_arrow("SELECT 'whole'") as stream:
        assert b"whole" in stream.read()
    with raises(mudguard.ResultLimitExceededError):
        db.stream_arrow(endless, max_rows=100_000).read()
    with db.stream_arrow(endless) as stream:
        assert stream.read(4) == b"\xff" * 4
    with raises(mudguard.QueryCancelledError):
        stream.query.result()
    with raises(mudguard.UsageError):
        db.stream_arrow("SELECT 1", query_id="short")


def test_helpers(db):
    assert db.create_virtual_table("words", "fts5", ["body"], timeout_ms=60_000).committed
    db.create_view("v", "SELECT body FROM words")
    assert db.sql("SELECT * FROM v").columns == ["body"]
    db.drop_view("v")
    db.drop_virtual_table("words")
    assert db.sql("SELECT 1 FROM sqlite_master WHERE name IN ('v', 'words')").rows == []


def test_other_routes(_):
    with mudguard.Database(os.environ["DATA"], start=False) as db, tempfile.TemporaryFile() as file:
        assert db.capabilities() == (True, True, True) and not db.created
        assert db.cancel(mudguard.new_query_id()) == "pre_cancelled"
        reply = db.call("GET", "/admin/tenants/default")
        assert (reply.json()["name"], reply.header("content-type")) == (
            "default",
            "application/json",
        )
        seen = []
        db.call(
            "GET",
            "/admin/tenants/default/backup",
            download=file,
            progress=lambda *p: seen.append(p),
        )
        assert os.pread(file.fileno(), 6, 0) == b"SQLite"
        assert seen[-1][0] == os.fstat(file.fileno()).st_size
        file.seek(0)
        assert file.read(6) == b"SQLite"
        file.seek(0)  # within Python's buffer
        db.call("POST", "/admin/tenants/copy/import", upload=file)
        assert db.tenant("copy").sql("PRAGMA integrity_check").rows == [("ok",)]
        with raises(ZeroDivisionError):
            db.call("GET", "/admin/tenants/copy/backup", download=file, progress=lambda *_: 1 / 0)
        assert db.post("/sql", {"sql": "CREATE TABLE t (n)", "format": "typed"}).receipt.committed


def main():
    run_tests(globals())
