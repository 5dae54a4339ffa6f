import os
import socket
import sqlite3
import struct

from client import ENDLESS, Client, file_rows, new_id, wait_until
from daemon import Fault


def behind_an_outside_lock():
    client = Client()
    outsider = sqlite3.connect(f"{os.environ['DATA']}/tenants/default/db.sqlite", timeout=30)
    outsider.execute("BEGIN IMMEDIATE")
    answer = client.sql("INSERT INTO t VALUES (1)", timeout_ms=50)
    assert answer.json["status"] == "deadline_before_commit", answer
    assert client.scalar("SELECT count(*) FROM t") == 0

    patient = client.start("INSERT INTO t VALUES (2)")
    wait_until(lambda: Client().status(patient).get("operation") == "INSERT")
    outsider.rollback()
    assert client.receive().status == 200
    assert file_rows("SELECT n FROM t") == [(2,)]


def too_many_early_cancels():
    client = Client()
    for _ in range(5000):
        answer = client.call("POST", f"/queries/{new_id()}/cancel")
        if answer.status != 202:
            break
    assert (answer.status, answer.json["error"]["code"]) == (429, "QUERY_REGISTRY_FULL"), answer
    assert client.scalar("SELECT 1") == 1


def hang_up_on_slow_reads():
    control = Client()
    callers = [Client() for _ in range(10)]
    ids = [caller.start(ENDLESS, timeout_ms=300_000) for caller in callers]
    wait_until(lambda: set(control.live_queries()) == set(ids))
    wait_until(lambda: any(q["state"] == "executing" for q in control.live_queries().values()))
    assert any(query["state"] == "queued" for query in control.live_queries().values())
    for caller in callers:
        caller.close()
    assert control.scalar("SELECT 1") == 1
    for query_id in ids:
        status = control.wait_for_state(query_id, "cancelled")
        assert status["cancellation_reason"] == "client_disconnected", status


def long_script():
    client, control = Client(), Client()
    client.rows("CREATE TABLE timed(n); CREATE TABLE cancelled(n)")

    def script(table):
        return "".join(f"INSERT INTO {table} VALUES ({n});" for n in range(100_000))

    def check(table, receipt):
        client.rows(f"DELETE FROM {table} WHERE 0")  # Once it has the turn, the script has gone.
        count = receipt["committed_statements"]
        assert file_rows(f"SELECT n FROM {table}") == [(n,) for n in range(count)], receipt

    receipt = client.sql(script("timed"), timeout_ms=50).json
    assert receipt["cancellation_reason"] == "deadline", receipt
    check("timed", receipt)

    query_id = client.start(script("cancelled"))
    wait_until(lambda: (control.status(query_id)["committed_statements"] or 0) >= 20)
    assert control.cancel(query_id)["cancel_outcome"] in ("accepted", "too_late")
    receipt = client.receive().json
    assert receipt["status"] == "cancelled_after_commit", receipt
    check("cancelled", receipt)


def late_cancels():
    first, second, control = Client(), Client(), Client()
    for turn in range(2000 if os.environ["MG_VARIANT"] == "test" else 300):
        victim = first.start("SELECT 1")
        second.start(f"SELECT {turn} AS n")
        for _ in range(turn % 50 * 200):
            pass  # Sweeps the cancel over the end of the first query.
        control.cancel(victim)
        answer = second.receive()
        assert answer.json == [{"n": turn}], answer
        answer = first.receive()
        assert answer.status in (200, 499), answer


def reset_in_the_fence():
    """The reset is there before mgd has given up on an answer at once."""
    control = Client()
    control.rows("CREATE TABLE resets(n)")
    unfinished = Client()  # mgd expects one only while it has other requests
    unfinished.send("POST", "/sql", b"{", {"Content-Length": "2"})
    for n in range(10):
        caller, mgd, worker = Client(), Fault("after-grant", "hold"), Fault("in-fence", "hold")
        query_id = caller.start("WITH c AS (SELECT 1) INSERT INTO resets SELECT * FROM c")
        mgd.wait()
        worker.wait()
        caller.connection.sock.setsockopt(
            socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
        )
        caller.close()
        mgd.release()
        assert control.status(query_id)["state"] == "commit_critical"
        worker.release()
        assert control.wait_for_state(query_id, "completed")["committed"] is True
        assert control.scalar("SELECT count(*) FROM resets") == n + 1
