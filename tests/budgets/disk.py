"""The loads of disk.bats. Each is given the large tenant's client."""

import os
import threading
from functools import partial
from pathlib import Path

from client import Client, file_rows, in_parallel, wait_until
from daemon import Daemon, Fault

MIB = 1 << 20
DISK = 128 * MIB
MIN_FREE_SPACE = DISK // 20
DATA = Path(os.environ["DATA"])
SMALL_WRITE = threading.Lock()  # held to keep the small tenant away from a fault point


def free():
    disk = os.statvfs(DATA)
    return disk.f_bavail * disk.f_frsize


def size(name, tenant="default"):
    return (DATA / "tenants" / tenant / name).stat().st_size


def rows_of(mebibytes):
    return f"SELECT zeroblob(4000) AS b FROM generate_series(1, {int(mebibytes * 256)})"


def create(name, **settings):
    answer = Client().call("POST", "/admin/tenants", {"name": name, "settings": settings})
    assert answer.status == 201, answer
    client = Client(tenant=name)
    client.rows("CREATE TABLE t(b)")
    return client


def session():
    client = Client()
    client.open_session()
    return client


def is_refused(answer):
    """Anything else than success must be this refusal, which names the budget and the remedy."""
    if answer.status == 200:
        return False
    assert answer.status == 507, answer
    assert b"disk budget is used up" in answer.body, answer
    assert b"admin can add disk space, or raise the tenant's weight" in answer.body, answer
    return True


def until_refused(client, sql, **options):
    """Returns how often it succeeded."""
    return next(count for count in range(2000) if is_refused(client.sql(sql, **options)))


def fill(client):
    for mebibytes in 4, 0.25, 0.004:
        until_refused(client, f"INSERT INTO t {rows_of(mebibytes)}")


def run(load):
    done, lows = threading.Event(), []

    def watch():
        while not done.wait(0.002):
            lows.append(free())

    def write(small):
        count = 0
        while not done.wait(0.02 + count / 1000):  # it stays small on a slow machine too
            with SMALL_WRITE:
                small.rows("INSERT INTO t VALUES (randomblob(4000))")
            count += 1
        small.rows(f"INSERT INTO t {rows_of(1)}")
        assert file_rows("SELECT count(*) FROM t", "small") == [(count + 256,)]

    def take():
        try:
            return load(large)
        finally:
            done.set()

    with Daemon("--set", "idle_transaction_timeout=5m"):
        large = Client()
        large.rows("CREATE TABLE t(b)")
        if load is receipts:
            receipts(large)
            return
        in_parallel(take, watch, partial(write, create("small")))
        assert MIN_FREE_SPACE < min(lows) < DISK * 0.6, min(lows)
        assert file_rows("PRAGMA quick_check") == [("ok",)]


def database(large):
    large.rows(f"CREATE TABLE u AS {rows_of(8)}")
    fill(large)
    assert size("db.sqlite") > DISK * 0.8
    assert len(large.rows("SELECT b FROM t WHERE rowid <= 50 ORDER BY b")) == 50
    count = large.scalar("SELECT count(*) FROM t")
    with SMALL_WRITE:
        Fault("after-commit", "kill")
        assert large.sql("DELETE FROM t WHERE rowid = 1").json["committed"]
    for _ in range(20):
        large.rows("DELETE FROM t WHERE rowid IN (SELECT rowid FROM t LIMIT 100)")
    assert large.scalar("SELECT count(*) FROM t") == count - 2001
    large.rows("DROP TABLE u", idempotency_key="k")
    large.rows(f"DELETE FROM t; INSERT INTO t {rows_of(1)}")


def large_commits(large):
    assert is_refused(large.sql(f"INSERT INTO t {rows_of(100)}"))
    answer = large.sql(f"PRAGMA cache_size = -200000; INSERT INTO t {rows_of(100)}")
    assert is_refused(answer)
    assert answer.json["committed"] is False
    wait_until(lambda: size("db.sqlite-wal") == 0)
    reader = session()
    reader.rows("BEGIN DEFERRED; SELECT count(*) FROM t")
    large.rows(f"INSERT INTO t {rows_of(40)}")
    until_refused(session(), f"CREATE TEMP TABLE IF NOT EXISTS s(b); INSERT INTO s {rows_of(4)}")
    reader.rows("COMMIT")
    wait_until(lambda: size("db.sqlite") > 40 * MIB)


def wal_behind_a_reader(large):
    large.rows(f"INSERT INTO t {rows_of(2)}")
    reader = session()
    reader.rows("BEGIN DEFERRED; SELECT count(*) FROM t")
    assert until_refused(large, "UPDATE t SET b = randomblob(4000)") > 40
    for rows in 50, 5, 0:
        until_refused(large, f"UPDATE t SET b = randomblob(4000) WHERE rowid <= {rows}")
    reader.rows("COMMIT")
    wait_until(lambda: size("db.sqlite-wal") == 0)
    large.rows("UPDATE t SET b = randomblob(4000)")


def open_transaction(large):
    for _ in range(9):
        large.rows(f"INSERT INTO t {rows_of(8)}")
    writer = session()
    assert is_refused(writer.sql("BEGIN; UPDATE t SET b = randomblob(4000)"))
    writer.rows("ROLLBACK; BEGIN")
    rewrite = "SAVEPOINT s; UPDATE t SET b = randomblob(4000) WHERE rowid <= 1000"
    assert until_refused(writer, rewrite) > 5


def temporary_files(large):
    sort = f"SELECT length(b) FROM ({rows_of(200)} ORDER BY random()) LIMIT -1 OFFSET 1000000"
    assert all(in_parallel(*[lambda: is_refused(Client().sql(sort))] * 8))
    sessions = [session() for _ in range(16)]
    grow = f"CREATE TEMP TABLE IF NOT EXISTS s(b); INSERT INTO s {rows_of(2)}"
    assert sum(in_parallel(*[partial(until_refused, each, grow) for each in sessions])) > 30
    large.rows(f"INSERT INTO t {rows_of(1)}")
    ratchet = f"""PRAGMA temp.cache_size = -200000; INSERT INTO s {rows_of(20)};
        BEGIN; DELETE FROM s WHERE rowid = (SELECT max(rowid) FROM s); ROLLBACK"""
    assert any(sessions[0].sql(ratchet).status != 200 for _ in range(3))
    for each in sessions:
        each.call("DELETE", "/sessions/" + each.headers["X-Session-ID"])
    wait_until(lambda: large.sql(f"CREATE TEMP TABLE s AS {rows_of(80)}").status == 200)


def cursors(large):
    pages = {"projection": ["b"], "page_size_rows": 10}
    assert until_refused(large, rows_of(2), pagination=pages) > 20
    large.rows(f"INSERT INTO t {rows_of(1)}")


def copies(large):
    def back_up():
        client = Client()
        client.send("GET", "/admin/tenants/default/backup")
        response = client.connection.getresponse()
        return response.status == 200 and response

    def dry_run():
        client = session()
        return not is_refused(client.call("POST", "/admin/migrations/copy", {})) and client

    large.rows(f"INSERT INTO t {rows_of(16)}")
    wait_until(lambda: size("db.sqlite-wal") == 0)
    unread = list(iter(back_up, False))
    assert len(unread) == 5
    for response in unread:
        response.read()
    wait_until(lambda: free() > 100 * MIB)
    runs = list(iter(dry_run, False))
    assert len(runs) == 5
    assert is_refused(runs[0].sql(f"INSERT INTO t {rows_of(30)}"))
    for path in "default/restore", "new/import":
        upload = Client()
        try:
            upload.send("POST", f"/admin/tenants/{path}", bytes(32 * MIB))
        except OSError:
            continue  # the refusal came before the body's end
        assert upload.connection.getresponse().status == 507


def weights(large):
    heavy = create("heavy", weight=4)
    for _ in range(7):
        heavy.rows(f"INSERT INTO t {rows_of(8)}")
    light = create("light")
    for _ in range(2):
        light.rows(f"INSERT INTO t {rows_of(6)}")
    fill(large)
    grow = f"INSERT INTO t {rows_of(0.1)}"
    assert 30 * MIB < size("db.sqlite") < size("db.sqlite", "heavy")
    until_refused(large, grow)  # a checkpoint may have given space back since
    light.rows(grow)
    heavy.rows(grow)


def receipts(large):
    """Another program has taken all but a little, so that it takes few to get there."""
    large.rows("CREATE TABLE u(a NOT NULL)")
    with (DATA / "ballast").open("wb") as ballast:
        os.posix_fallocate(ballast.fileno(), 0, free() - MIB // 2)
    failures = 0
    while (answer := large.sql("INSERT INTO u VALUES (NULL)")).status == 409:
        failures += 1
    assert is_refused(answer)
    assert failures > 100
    assert free() > 0
    (DATA / "ballast").unlink()
    large.rows("INSERT INTO u VALUES (1)")
