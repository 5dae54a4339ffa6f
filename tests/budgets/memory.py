import json
import os
import select
import socket
import threading
from collections import Counter
from contextlib import suppress
from pathlib import Path

from client import ENDLESS, Client, in_parallel, wait_until
from daemon import Fault, children

MIB = 1 << 20
admin = Client()
MGD = int(os.environ["MGD_PID"])


def token(tenant):
    return admin.call("POST", "/admin/tokens", {"tenant": tenant, "role": "write"}).json["token"]


def private_bytes(pid):
    with suppress(FileNotFoundError, ProcessLookupError):
        for line in Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines():
            if line.startswith("Pss_Anon:"):
                return int(line.split()[1]) << 10
    return 0


def blob(mib):
    return f"SELECT length(randomblob({mib * MIB}))"


def assert_names_budget(answer):
    assert b"max_total_memory" in answer.body and b"server's admin" in answer.body, answer


def pin(secret, mib):
    """Starts a query that holds this much for ever, and returns its client and id."""
    client = Client(secret)
    query_id = client.start(f"SELECT randomblob({mib * MIB}), ({ENDLESS})", timeout_ms=100_000)
    pid = wait_until(lambda: admin.live_queries().get(query_id, {}).get("pid"))
    wait_until(lambda: private_bytes(pid) >= mib * MIB)
    return client, query_id


def sum_holds():
    greedy, quiet = token("greedy"), token("quiet")
    refused, done = Counter(), threading.Event()

    def hoard(in_session):
        client = Client(greedy)
        if in_session:
            client.open_session()
        while not done.is_set():
            answer = client.sql(f"{blob(30)} + length(?)", params=["" if in_session else "x" * MIB])
            if answer.status != 200:
                assert_names_budget(answer)
                refused[in_session] += 1
                done.wait(0.02)
            if answer.status == 410:
                client.open_session()

    def work():
        client, rounds = Client(quiet), 0
        try:
            while rounds < 5 or min(refused[False], refused[True]) < 5:
                assert client.scalar(blob(12)) == 12 * MIB
                assert client.scalar("SELECT length(?)", params=["x" * MIB]) == MIB
                rounds += 1
        finally:
            done.set()

    def watch():
        """Two readings of each, so that memory that changes hands is not counted twice."""
        peak = 0
        while not done.is_set():
            pids = [MGD, *children(MGD)]
            first = [private_bytes(pid) for pid in pids]
            peak = max(peak, sum(map(min, first, [private_bytes(pid) for pid in pids])))
        return peak

    *_, peak = in_parallel(*[lambda i=i: hoard(i % 2 == 0) for i in range(8)], work, watch)
    assert os.environ["MG_VARIANT"] == "asan" or 30 * MIB < peak <= 128 * MIB, peak / MIB


def displaces(small, large):
    """There is no room for the third query beside the first two."""
    kept, kept_id = pin(large, 10)
    lost, _ = pin(large, 38)
    assert Client(small).scalar(blob(32)) == 32 * MIB
    answer = lost.receive()
    assert answer.json["error"]["code"] == "MEMORY_LIMIT_EXCEEDED", answer
    assert_names_budget(answer)
    assert admin.cancel(kept_id)["cancel_outcome"] == "accepted"
    kept.receive()


def by_weight():
    greedy, quiet = token("greedy"), token("quiet")
    displaces(quiet, greedy)

    admin.call("PATCH", "/admin/tenants/greedy", {"settings": {"weight": 4}})
    _kept, kept_id = pin(greedy, 48)
    answer = Client(quiet).sql(blob(32))
    assert answer.json["error"]["code"] == "MEMORY_LIMIT_EXCEEDED", answer
    assert_names_budget(answer)
    assert admin.status(kept_id)["state"] == "executing"


def by_owner():
    displaces(token("greedy"), token("greedy"))


def waits_for_commit():
    """There is no room for the third query, and the greediest cannot shrink until it commits."""
    greedy, small = Client(token("greedy")), Client(token("default"))
    greedy.rows("CREATE TABLE t(n)")
    greedy.open_session()
    fence = Fault("in-fence", "hold")
    committing = greedy.start(f"INSERT INTO t {blob(50)}")
    fence.wait()
    _bystander, bystander_id = pin(token("quiet"), 12)
    small.start(blob(10))
    wait_until(lambda: admin.status(committing)["trace"]["cancel_requested_phase"])
    assert admin.status(bystander_id)["state"] == "executing"
    fence.release()
    assert greedy.receive().status == 200
    assert small.receive().status == 200
    assert admin.status(bystander_id)["state"] == "executing"


def kept_in_mgd():
    greedy, quiet = token("greedy"), Client(token("quiet"))
    host, port = os.environ["URL"].removeprefix("http://").split(":")

    def neighbour_works():
        assert quiet.scalar(blob(4)) == 4 * MIB

    def until_refused(attempt):
        answer = next(a for a in map(attempt, range(500)) if a.status != 200)
        assert_names_budget(answer)
        neighbour_works()

    head = f"POST /sql HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {greedy}\r\n"
    stalled = [socket.create_connection((host, int(port))) for _ in range(30)]
    for connection in stalled:
        connection.sendall(f"{head}Content-Length: {MIB}\r\n\r\n{{".encode())
    wait_until(lambda: len(select.select(stalled, [], [], 0)[0]) >= 10)
    refusal = select.select(stalled, [], [], 0)[0][0].recv(4096)
    assert refusal.startswith(b"HTTP/1.1 503"), refusal
    neighbour_works()
    for connection in stalled:
        connection.close()

    client = Client(greedy)
    session = client.open_session()
    sql = "SELECT 1 -- " + "x" * 250_000
    until_refused(
        lambda n: client.call("POST", f"/sessions/{session}/prepare", {"name": f"s{n}", "sql": sql})
    )
    client.call("DELETE", f"/sessions/{session}")

    client = Client(greedy)
    rows = "SELECT hex(zeroblob(15000)) AS x FROM (VALUES (1), (2))"
    until_refused(lambda _: client.sql(rows, pagination={"page_size_rows": 1, "projection": ["x"]}))


def idle_cache():
    secret = token("greedy")
    Client(secret).rows(
        "CREATE TABLE t AS WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c "
        "LIMIT 12000) SELECT n, zeroblob(3000) AS x FROM c"
    )
    clients = [Client(secret), Client(secret)]
    for client in clients:
        client.open_session()
        client.rows("PRAGMA cache_size = -240000")
        assert client.scalar("SELECT count(x) FROM t") == 12000
        pid = max(children(MGD), key=private_bytes)
        assert private_bytes(pid) > 40 * MIB
        # Without this, the next would not fit beside it.
        wait_until(lambda pid=pid: private_bytes(pid) < 2 * MIB)
    assert clients[0].scalar("SELECT count(x) FROM t") == 12000


def many_keys(count):
    return json.dumps({"sql": "SELECT 1", "params": {f"k{n}": 1 for n in range(count)}}).encode()


def parse_gives_back():
    before = private_bytes(MGD)
    Client(tenant="greedy").call("POST", "/sql", many_keys(400_000))
    status = Path(f"/proc/{MGD}/status").read_text()
    assert int(status.split("VmHWM:")[1].split()[0]) << 10 > before + 40 * MIB
    wait_until(lambda: private_bytes(MGD) < before + 6 * MIB)


def tree_too_large():
    unreached = Fault("before-parse", "hold")
    answer = Client(tenant="greedy").call("POST", "/sql", many_keys(150_000))
    assert answer.status == 503, answer
    assert_names_budget(answer)
    unreached.file.unlink()
    text = '{"a": [1, 2]}, ' * 140_000
    assert Client(tenant="greedy").scalar("SELECT length(?)", params=[text]) == len(text)


def sessions():
    def open_all(secret):
        client, count = Client(secret), 0
        while (answer := client.call("POST", "/sessions")).status == 200:
            count += 1
        assert b"max_sessions" in answer.body and b"server's admin" in answer.body, answer
        return count

    assert [open_all(token(t)) for t in ("greedy", "greedy", "quiet")] == [84, 12, 32]


def fleet():
    """A worker for each client fits, but not a template beside it."""
    names = [f"t{n}" for n in range(120)]
    assert admin.call("POST", "/admin/tenants", {"names": names}).status == 200

    def visit(some):
        return [Client(tenant=name).scalar("SELECT 7") for name in some * 2]

    answers = in_parallel(*[lambda n=n: visit(names[n::30]) for n in range(30)])
    assert answers == [[7] * 8] * 30
