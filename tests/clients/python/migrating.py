import asyncio
import signal
import tempfile
from contextlib import suppress
from functools import partial
from unittest.mock import patch

import mudguard
from client import ENDLESS, wait_until
from mudguard import Migration
from mudguard.lib import native
from support import raises, run_tests, stored

FIRST = Migration(1, "first", "INSERT INTO t VALUES (1)")


def adopt(db):
    assert db.baseline([FIRST], to="none")["counts"]["adopted"] == 1


def test_a_callback_commits_with_its_ledger_row(db):
    adopt(db)
    contexts, progress = [], []

    def second(ctx):
        contexts.append(ctx)
        ctx.sql("INSERT INTO t VALUES (?)", [2])
        if len(contexts) == 1:
            raise LookupError("not yet")

    listed = [Migration(2, "second", second), FIRST]
    with raises(mudguard.SqlError, "LookupError: not yet") as caught:
        db.migrate(listed)
    assert isinstance(caught.error.__cause__, LookupError)
    assert (caught.error.report["tenants"][0]["version"], stored(db)) == ("1", [1])
    assert db.migrate(listed, progress.append)["ok"] and db.migrate(listed)["ok"]
    assert (len(contexts), stored(db)) == (2, [1, 2])
    assert [(p.entry["version"], p.finished, p.total) for p in progress] == [("2", 1, 1)]
    with raises(mudguard.UsageError, "has returned"):
        contexts[0].sql("SELECT 1")


def test_a_backfill_gets_each_row_once_and_sql_goes_back(db):
    adopt(db)
    db.sql("INSERT INTO t SELECT value FROM json_each(?)", [str(list(range(1, 601)))])
    progress = []

    def negate(ctx):
        ctx.sql("UPDATE t SET n = -n WHERE rowid BETWEEN ? AND ?", [ctx.first, ctx.last])

    more = Migration(2, "more", "-- migrate:up\nCREATE TABLE u(x);\n-- migrate:down\nDROP TABLE u")
    listed = [Migration(1, "negate", negate, batch="t"), more]
    with patch("mudguard.migration_run.PROGRESS_S", 0):
        db.migrate(listed, on_progress=progress.append)
    assert sorted(stored(db)) == list(range(-600, 0))
    assert mudguard.Backfill(None, "negate", 250, 250 / 600) in sum(
        (p.backfills for p in progress), ()
    )
    assert db.migrate_down(listed, to=1)["tenants"][0]["version"] == "1"
    with raises(mudguard.SqlError, "is code, which has no down"):
        db.migrate_down(listed, to="none")


def test_the_default_timeout_and_its_override(db):
    adopt(db)
    for default, own in (300, None), (600_000, 20):
        with raises(mudguard.SqlError) as caught:
            spin = Migration(1, "spin", lambda ctx, own=own: ctx.sql(ENDLESS, timeout_ms=own))
            db.migrate([spin], timeout_ms=default)
        assert isinstance(caught.error.__cause__, mudguard.QueryTimeoutError), caught.error


def test_what_did_not_run_is_not_recorded(db):
    adopt(db)

    def interrupted(ctx):
        ctx.sql("INSERT INTO t VALUES (1)")
        raise KeyboardInterrupt

    with raises(KeyboardInterrupt) as caught:
        db.migrate([Migration(1, "a", interrupted)])
    assert caught.error.report["stopped"] == "cancelled"
    with raises(mudguard.SqlError, "must not be async"):
        db.migrate([Migration(1, "a", lambda ctx: ctx.start_sql("SELECT 1"))])
    assert (db.migration_status([FIRST])["counts"]["behind"], stored(db)) == (1, [])


def test_a_directory(db):
    adopt(db)
    with tempfile.TemporaryDirectory() as directory:
        mudguard.new_migration(directory, "fill").write_text("INSERT INTO t VALUES (9);")
        mudguard.check_migrations(directory)
        assert db.migrate(directory, dry_run=True)["ok"] and stored(db) == []
        assert db.migrate(directory, tenants=["test_a_dir*"], to=1)["ok"] and stored(db) == [9]
    with raises(mudguard.UsageError):
        mudguard.check_migrations([FIRST, FIRST])


def test_ctrl_c_as_a_call_arrives(db):
    adopt(db)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    wait = native.migrate_next

    def interrupted_wait(*arguments):
        event = wait(*arguments)
        if event and event["kind"] == native.MIGRATE_CALL:
            signal.raise_signal(signal.SIGINT)
        return event

    with (
        raises(KeyboardInterrupt) as caught,
        patch.object(native, "migrate_next", interrupted_wait),
    ):
        db.migrate([FIRST, Migration(2, "a", lambda ctx: ctx.sql("INSERT INTO t VALUES (2)"))])
    assert (caught.error.report["stopped"], stored(db)) == ("cancelled", [1])


def test_bad_options(db):
    adopt(db)
    with raises(ValueError, "tenants is empty"):
        db.migrate([FIRST], tenants=[])
    with raises(TypeError, "migration 2 must be SQL or a function"):
        db.migrate([FIRST, Migration(2, "a", None)])
    assert stored(db) == []
    db.migrate([FIRST], placeholders=None)
    assert db.migrate([Migration(1, "first", "SELECT 1")], accept_changed=[1])["ok"]


def test_async_forms(db):
    async def second(ctx):
        await ctx.sql_async("INSERT INTO t VALUES (2)")
        await ctx.create_view_async("v", "SELECT sum(n) FROM t")

    async def failing(ctx):
        await ctx.sql_async("INSERT INTO t VALUES (4)")
        raise LookupError

    async def main():
        seen = []
        third = Migration(3, "c", lambda ctx: ctx.sql("INSERT INTO t VALUES (3)"))
        listed = [FIRST, Migration(2, "b", second), third]
        await db.baseline_async(listed, to="none")
        assert (await db.migration_status_async(listed))["counts"]["behind"] == 1
        assert (await db.migrate_async(listed, on_progress=seen.append))["ok"]
        assert seen[-1] == mudguard.MigrationProgress(finished=1, failed=0, total=1)
        with raises(mudguard.SqlError) as caught:
            await db.migrate_async([*listed, Migration(4, "d", failing)])
        assert isinstance(caught.error.__cause__, LookupError)

    asyncio.run(main())
    assert db.sql("SELECT * FROM v").rows == [(6,)]


def test_cancelling_the_task_cancels_the_run(db):
    adopt(db)
    spin = f"INSERT INTO t VALUES (2); {ENDLESS}"

    async def spinning(ctx, query_id):
        await ctx.sql_async(spin, query_id=query_id)

    def executing(query_id):
        with suppress(mudguard.RefusedError):
            return db.status(query_id).receipt.statement_index == 1

    async def cancelled(task):
        with raises(asyncio.CancelledError) as caught:
            await task
        report = caught.error.report
        assert (report["stopped"], report["tenants"][0]["version"]) == ("cancelled", "1")

    async def main():
        for up in spinning, lambda ctx, query_id: ctx.sql(spin, query_id=query_id):
            query_id = mudguard.new_query_id()
            listed = [FIRST, Migration(2, "spin", partial(up, query_id=query_id))]
            task = asyncio.create_task(db.migrate_async(listed))
            await asyncio.to_thread(wait_until, partial(executing, query_id))
            task.cancel()
            await cancelled(task)
            assert db.status(query_id).code == "QUERY_CANCELLED"

        def cancel_once_chosen(progress):
            if progress.total == 1 and not task.cancelling():
                task.cancel()

        listed = [FIRST, Migration(2, "spin", spin)]
        task = asyncio.create_task(db.migrate_async(listed, on_progress=cancel_once_chosen))
        await cancelled(task)

    asyncio.run(main())
    assert stored(db) == [1]


def main():
    run_tests(globals())
