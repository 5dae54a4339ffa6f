import tempfile

import mudguard
from client import ENDLESS
from mudguard import Migration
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


def main():
    run_tests(globals())
