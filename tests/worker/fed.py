"""Lines of queries on kept workers."""

import json
import os
import re
import signal
import subprocess
from collections import Counter
from contextlib import contextmanager

from client import ENDLESS, Client, file_rows, in_parallel, wait_until
from daemon import Fault, kill_worker

STUCK = "SELECT instr(printf('%.*c', 8000000, 'a'), printf('%.*c', 4000000, 'a') || 'b')"
PID = "mg_probe('pid') AS pid"
control = Client()


class Query:
    def __init__(self, sql, client=None, **options):
        self.client = client or Client()
        self.id = self.client.start(sql, **{"timeout_ms": 100_000, **options})

    def row(self):
        answer = self.client.receive()
        assert answer.status == 200, answer
        return answer.json[0]

    def code(self):
        return self.client.receive().json["error"]["code"]

    def pid(self):
        return wait_until(lambda: control.live_queries().get(self.id, {}).get("pid"))


def counter(name):
    text = control.call("GET", "/metrics").body.decode()
    return int(re.search(rf"^mudguard_{name}_total (\d+)$", text, re.MULTILINE)[1])


def fed(sql, **options):
    before = counter("fed_queries")
    query = Query(sql, **options)
    wait_until(lambda: counter("fed_queries") > before)
    return query


def held_at(point, sql):
    hold = Fault(point, "hold")
    query = Query(sql)
    hold.wait()
    return query, hold


def read(n):
    return f"SELECT {n} AS n, {PID}"


def insert(n):
    return f"INSERT INTO t VALUES ({n}) RETURNING n, {PID}"


def stored():
    return [n for (n,) in file_rows("SELECT n FROM t ORDER BY rowid")]


@contextmanager
def mgd_stopped():
    pid = int(os.environ["MGD_PID"])

    def is_stopped():
        with open(f"/proc/{pid}/stat") as stat:
            return stat.read().rpartition(")")[2].split()[0] == "T"

    os.kill(pid, signal.SIGSTOP)
    try:
        wait_until(is_stopped)
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def in_memory(query):
    listing = json.loads(subprocess.check_output(["mgctl", "ps", os.environ["DATA"], "--json"]))
    return next(entry for entry in listing if entry["query_id"] == query.id)


def reads_in_line():
    first, hold = held_at("before-done", read(0))
    second, cancelled, wrong, last = map(fed, [read(1), ENDLESS, "SELECT nothing", read(2)])
    assert control.status(second.id)["state"] == "queued"
    assert Query(ENDLESS, timeout_ms=20).code() == "DEADLINE_EXCEEDED"
    assert control.cancel(cancelled.id)["cancel_outcome"] == "accepted"
    assert cancelled.code() == "QUERY_CANCELLED"
    pid = first.pid()
    hold.release()
    assert [query.row() for query in (first, second, last)] == [
        {"n": n, "pid": pid} for n in range(3)
    ]
    assert wrong.code() == "SQL_ERROR"
    assert control.status(last.id)["status"] == "completed"
    assert counter("recalled_queries") == 0


def first_read_ends():
    for end, code in (
        (lambda query: control.cancel(query.id), "QUERY_CANCELLED"),
        (lambda query: kill_worker(query.pid()), "WORKER_CRASHED"),
    ):
        first = Query(STUCK)
        control.wait_for_state(first.id, "executing")
        others = [fed(read(n)) for n in range(3)]
        end(first)
        assert first.code() == code
        assert [query.row()["n"] for query in others] == [0, 1, 2]

    # A worker with a temporary table exits, and must show it to nobody.
    first, hold = held_at("before-done", "CREATE TEMP TABLE s(a); SELECT 1 AS n")
    second = fed("SELECT count(*) AS n FROM sqlite_temp_schema")
    hold.release()
    assert (first.row(), second.row()) == ({"n": 1}, {"n": 0})
    assert (counter("recalled_queries"), counter("worker_crashes")) == (7, 1)


def stalled():
    clients = [Client() for _ in range(4)]

    def one_is_taken_back():
        for client in clients * 10:
            client.rows("SELECT 1")
        before = counter("recalled_queries")
        with mgd_stopped():
            stuck = Query(STUCK, clients[0])
            others = [Query(read(n), clients[n]) for n in range(1, 4)]
        assert [query.row()["n"] for query in others] == [1, 2, 3]
        taken_back = counter("recalled_queries") > before
        assert control.cancel(stuck.id)["cancel_outcome"] == "accepted"
        assert stuck.code() == "QUERY_CANCELLED"
        return taken_back

    wait_until(one_is_taken_back)


def writes_in_line():
    first, hold = held_at("before-fence", insert(0))
    script = "INSERT INTO t VALUES (3); " + insert(4)
    second, cancelled, twice, third = map(fed, [insert(1), insert(9), insert(0), insert(2)])
    two_commits, last = fed(script), fed(insert(5))
    assert control.cancel(cancelled.id)["committed"] is False
    assert Query(insert(8), timeout_ms=20).code() == "DEADLINE_EXCEEDED"
    assert control.scalar("SELECT count(*) FROM t") == 0
    pid = first.pid()
    hold.release()
    assert [query.row() for query in (first, second, third)] == [
        {"n": n, "pid": pid} for n in range(3)
    ]
    assert (cancelled.code(), twice.code()) == ("QUERY_CANCELLED", "CONSTRAINT_FAILED")
    assert (two_commits.row()["n"], last.row()["n"]) == (4, 5)
    assert sorted(stored()) == [0, 1, 2, 3, 4, 5]
    line = first, second, cancelled, twice, third, two_commits, last
    statuses = [control.status(query.id) for query in line]
    assert [status["committed_statements"] for status in statuses] == [1, 1, 0, 0, 1, 2, 1]
    epochs = [int(statuses[at]["last_commit_epoch_text"]) for at in (0, 1, 4)]
    assert epochs == sorted(set(epochs))


def first_write_ends():
    for point, killed, committed in (
        ("before-fence", False, False),
        ("before-fence", True, False),
        ("in-fence", True, False),
        ("after-commit", True, True),
    ):
        control.rows("DELETE FROM t")
        first, hold = held_at(point, insert(0))
        others = [fed(insert(n)) for n in (1, 2, 3)]
        if killed:
            kill_worker(first.pid())
        else:
            control.cancel(first.id)
        assert first.client.receive().json["committed"] is committed
        assert [query.row()["n"] for query in others] == [1, 2, 3]
        assert stored() == [0] * committed + [1, 2, 3]
        hold.release()


def late_cancel():
    """mgd meets the cancel, and then the answer that the worker had sent meanwhile."""
    control.rows(insert(0))
    for cancel_at in 0, 1:
        control.rows("DELETE FROM t WHERE n > 0")
        first, hold = held_at("before-done", insert(0))
        line = [first, fed(insert(0)), fed(insert(1)), fed(insert(2))]
        pid, target = first.pid(), line[cancel_at]
        with mgd_stopped():
            control.send("POST", f"/queries/{target.id}/cancel")
            hold.release()
            wait_until(lambda: stored() == [0, 1, 2])
        accepted = control.receive().json["cancel_outcome"] == "accepted"
        assert target.code() == ("QUERY_CANCELLED" if accepted else "CONSTRAINT_FAILED")
        assert line[1 - cancel_at].code() == "CONSTRAINT_FAILED"
        assert [query.row() for query in line[2:]] == [{"n": n, "pid": pid} for n in (1, 2)]

    # The worker is stuck in the second, of which mgd has yet to hear.
    first, hold = held_at("before-done", read(0))
    stuck, last = fed(STUCK), fed(read(1))
    with mgd_stopped():
        control.send("POST", f"/queries/{stuck.id}/cancel")
        hold.release()
        wait_until(lambda: in_memory(stuck)["state"] == "executing")
    assert control.receive().json["cancel_outcome"] == "accepted"
    assert (first.row()["n"], stuck.code(), last.row()["n"]) == (0, "QUERY_CANCELLED", 1)
    assert (counter("worker_crashes"), counter("reconciliations")) == (0, 0)


def killed_without_mgd():
    first, hold = held_at("before-fence", insert(0))
    victim, last = fed(insert(1)), fed(insert(2))
    with mgd_stopped():
        subprocess.run(["mgctl", "kill", os.environ["DATA"], victim.id], check=True)
        hold.release()
        wait_until(stored)
    assert (first.row()["n"], victim.code(), last.row()["n"]) == (0, "QUERY_CANCELLED", 2)
    assert stored() == [0, 2]


def finished_without_mgd():
    """The worker has gone on to the second, and mgd still has the first in front."""
    first, hold = held_at("before-done", read(0))
    second, pid = fed(read(1)), first.pid()
    with mgd_stopped():
        next_hold = Fault("before-done", "hold")
        hold.release()
        next_hold.wait()
        subprocess.run(["mgctl", "kill", os.environ["DATA"], first.id], check=True)
        next_hold.release()
    assert (first.code(), second.row()) == ("QUERY_CANCELLED", {"n": 1, "pid": pid})


def sync_fails():
    """What had not begun runs elsewhere, and knows nothing of the failure."""
    sync = Fault("wal-sync", "hold")
    doubtful = Query(insert(0))
    sync.wait()
    first = Query(STUCK)
    control.wait_for_state(first.id, "executing")
    second = fed(ENDLESS)
    Fault("wal-sync-result", "fail")
    sync.release()
    assert (first.code(), doubtful.code()) == ("QUERY_FAILED", "COMMIT_OUTCOME")
    control.wait_for_state(second.id, "executing")
    control.cancel(second.id)
    assert second.code() == "QUERY_CANCELLED"


def other_owner():
    token = control.call("POST", "/admin/tokens", {"tenant": "default", "role": "write"})
    other = Client(token.json["token"])
    first, hold = held_at("before-done", read(0))
    assert other.scalar("SELECT 1") == 1
    hold.release()
    first.row()

    first, hold = held_at("before-fence", insert(0))
    line = [first, fed(insert(1))]
    theirs = Query(insert(2), other)
    theirs.pid()
    wait_until(lambda: in_memory(theirs)["write_turn"] == "awaited")
    next_hold = Fault("before-done", "hold")
    hold.release()
    next_hold.wait()
    hold = Fault("before-fence", "hold")
    next_hold.release()
    hold.wait()
    first.row()
    late = Query(insert(3))
    wait_until(lambda: late.id in control.live_queries())
    hold.release()
    assert [query.row()["n"] for query in (line[1], theirs, late)] == [1, 2, 3]
    assert stored() == [0, 1, 2, 3]


def charged():
    """Each query is far shorter than the time between two looks at the workers."""
    short = ENDLESS.replace("FROM c)", "FROM c LIMIT 1500)").replace("count(*)", f"count(*), {PID}")
    pids = set()

    def used_ms():
        times = []
        for pid in list(pids):
            with open(f"/proc/{pid}/schedstat") as stat:
                times.append(int(stat.read().split()[0]))
        return sum(times) / 1e6

    def work():
        client = Client()
        while used_ms() < 200:
            pids.add(client.rows(short)[0]["pid"])
        least = used_ms() * 0.8
        assert client.call("GET", "/admin/tenants/default").json["usage"]["cpu_ms"] >= least

    in_parallel(work, work)


def used_up():
    first, hold = held_at("before-done", read(0))
    line = [first, fed(read(1)), fed(read(2))]
    fourth = Query(read(3)).row()
    hold.release()
    served = Counter(query.row()["pid"] for query in line)
    assert list(served.values()) == [3] and fourth["pid"] not in served


def many_give_up():
    """Each leaves a message in the socket of a worker that is too busy to read."""
    first, hold = held_at("before-fence", insert(0))
    client = Client()
    for _ in range(100):
        assert Query(insert(1) + " " * 3000, client, timeout_ms=5).code() == "DEADLINE_EXCEEDED"
    last = Query(insert(2))
    hold.release()
    assert (first.row()["n"], last.row()["n"]) == (0, 2)
    assert stored() == [0, 2]
