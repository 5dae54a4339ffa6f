import os
import threading
import time
from functools import partial

from client import Client, file_rows, in_parallel, wait_until
from daemon import Fault


def retry_after_drops():
    retriers = [Client() for _ in range(4)]
    for n in range(30):
        insert, key = f"INSERT INTO t VALUES ({n})", f"key {n}"
        dropped = Client()
        dropped.start(insert, idempotency_key=key)
        time.sleep(n * 0.0002)  # Sweeps the drop across the write's life.
        dropped.close()
        for client in retriers:
            client.start(insert, idempotency_key=key)
        receipts = [client.receive().json for client in retriers]
        assert {receipt["status"] for receipt in receipts} == {"committed"}, receipts
        ((original, epoch),) = {(r["original_query_id"], r["last_commit_epoch"]) for r in receipts}
        assert retriers[0].status(original)["last_commit_epoch"] == epoch
    assert file_rows("SELECT n FROM t") == [(n,) for n in range(30)]


def commit_unanswered():
    """While the sync of an earlier commit is held."""
    clients = [Client() for _ in range(150)]
    for n, client in enumerate(clients):
        client.start(f"INSERT INTO t VALUES ({n})")
    wait_until(lambda: file_rows("SELECT count(*) FROM t") == [(151,)])


def count_together():
    def count_up(times):
        client = Client()
        client.open_session()
        for _ in range(times):
            client.rows("BEGIN")
            n = client.scalar("SELECT n FROM counter")
            client.rows("UPDATE counter SET n = ?", params=[n + 1])
            client.rows("COMMIT")

    Client().rows("CREATE TABLE counter(n); INSERT INTO counter VALUES (0)")
    in_parallel(*[partial(count_up, 10)] * 20)
    assert file_rows("SELECT n FROM counter") == [(200,)]


def arrive_in_order():
    holder, control = Client(), Client()
    holder.open_session()
    holder.rows("CREATE TABLE arrivals(n); BEGIN")

    def awaits_turn(query_id):
        query = control.live_queries().get(query_id)
        return query and query["state"] == "queued" and query["operation"]

    writers = [Client() for _ in range(20)]
    for n, writer in enumerate(writers):
        query_id = writer.start(f"BEGIN; INSERT INTO arrivals VALUES ({n}); COMMIT")
        wait_until(partial(awaits_turn, query_id))
        assert holder.scalar("SELECT count(*) FROM arrivals") == 0
    assert control.scalar("SELECT count(*) FROM arrivals") == 0
    holder.rows("COMMIT")
    assert [writer.receive().status for writer in writers] == [200] * 20
    assert file_rows("SELECT n FROM arrivals ORDER BY rowid") == [(n,) for n in range(20)]


def wal_size():
    try:
        return os.path.getsize(f"{os.environ['DATA']}/tenants/default/db.sqlite-wal")
    except FileNotFoundError:
        return 0


def bounded_wal():
    write_size, writes = 256 << 10, 400
    writer, done = Client(), threading.Event()
    writer.rows("CREATE TABLE t(v); INSERT INTO t VALUES (1), (2), (3)")
    first_page = {"projection": ["id"], "page_size_rows": 1}
    cursor = writer.rows("SELECT rowid AS id FROM t", pagination=first_page)["next_cursor"]

    def read():
        """The next reader takes its snapshot before the last one lets go."""
        old, new = Client(), Client()
        old.open_session()
        new.open_session()
        old.rows("BEGIN DEFERRED; SELECT count(*) FROM t")
        while not done.is_set():
            new.rows("BEGIN DEFERRED; SELECT count(*) FROM t")
            old.rows("COMMIT")
            old, new = new, old
        for reader in old, new:
            reader.call("DELETE", "/sessions/" + reader.headers["X-Session-ID"])

    def write():
        try:
            peak = 0
            for _ in range(writes):
                writer.rows(f"UPDATE t SET v = randomblob({write_size}) WHERE rowid = 1")
                peak = max(peak, wal_size())
            return peak
        finally:
            done.set()

    _, peak = in_parallel(read, write)
    assert write_size < peak < writes * write_size // 2, peak
    wait_until(lambda: wal_size() == 0)
    assert writer.call("POST", "/sql/continue", {"cursor": cursor}).json["rows"] == [{"id": 2}]


def metric(name):
    lines = Client().call("GET", "/metrics").body.decode().splitlines()
    return next(float(line.split()[1]) for line in lines if line.startswith(f"mudguard_{name} "))


def pass_a_snapshot():
    """With a WAL of this length, a checkpoint that waited would come to wait for over a second."""
    writer, reader = Client(), Client()
    writer.rows("CREATE TABLE t(v)")
    reader.open_session()
    reader.rows("BEGIN DEFERRED; SELECT count(*) FROM t")
    writer.rows("INSERT INTO t VALUES (zeroblob(64 << 20))")
    assert writer.call("GET", "/admin/archive").status == 200  # waits until it has the commit
    for keep_alive in False, True:
        times, enough = [0], metric("checkpoints_blocked_total") + 7
        while metric("checkpoints_blocked_total") < enough:
            began = time.monotonic()
            writer.rows("INSERT INTO t VALUES (1)")
            times.append(time.monotonic() - began)
            assert not keep_alive or reader.scalar("SELECT count(*) FROM t") == 0
        assert sorted(times)[-2] < 0.7, max(times)  # one may meet a slow disk
    assert metric("checkpoints_total") == 0
    reader.rows("COMMIT")
    writer.rows("INSERT INTO t VALUES (1)")
    wait_until(lambda: wal_size() < 1 << 20)


def overstay(token):
    holder, writer = Client(token), Client()
    writer.rows("CREATE TABLE t(v)")
    holder.open_session()

    def keep_alive(sql, seconds):
        end = time.monotonic() + seconds
        while (answer := holder.sql(sql)).status == 200 and time.monotonic() < end:
            pass
        return answer

    holder.rows("BEGIN; INSERT INTO t VALUES ('alone')")
    assert keep_alive("SELECT 1", 1.7).status == 200
    holder.rows("COMMIT")
    for sql in None, "SELECT 1", "SELECT count(*) FROM generate_series(1, 200000)":
        began = time.monotonic()
        holder.rows("BEGIN; INSERT INTO t VALUES ('lost')")
        writer.start("INSERT INTO t VALUES ('waited')", timeout_ms=5000)
        assert sql is None or keep_alive(sql, 5).json["error"]["code"] == "TRANSACTION_ABORTED"
        assert writer.receive().status == 200
        assert time.monotonic() - began >= 1.5
        error = holder.sql("COMMIT").json["error"]
        assert "longer than the credential's max_timeout (1500ms)" in error["message"], error
        holder.rows("ROLLBACK")
    assert file_rows("SELECT v FROM t") == [("alone",), *[("waited",)] * 3]


def overstay_in_commit(token):
    holder, writer = Client(token), Client()
    writer.rows("CREATE TABLE t(v)")
    holder.open_session()
    holder.rows("BEGIN; INSERT INTO t VALUES ('kept')")
    time.sleep(2)  # Past its max_timeout, which does not matter until a writer waits.
    fence = Fault("in-fence", "hold")
    holder.start("COMMIT; SELECT 1")
    fence.wait()
    waiting = writer.start("INSERT INTO t VALUES ('waited')")
    control = Client()
    wait_until(lambda: control.live_queries().get(waiting, {}).get("operation"))
    assert control.sql("INSERT INTO t VALUES ('late')", timeout_ms=100).status != 200
    fence.release()
    answer = holder.receive()
    assert answer.status == 200, answer
    assert writer.receive().status == 200
    assert file_rows("SELECT v FROM t") == [("kept",), ("waited",)]
