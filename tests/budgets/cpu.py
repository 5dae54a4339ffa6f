"""Shares of the cores, of slots and of the write turn."""

import json
import os
import subprocess
import time

from client import ENDLESS, Client, file_rows, wait_until

# One call of a function that takes minutes, and never comes to the worker's check.
STUCK = "SELECT instr(printf('%.*c', 8000000, 'a'), printf('%.*c', 4000000, 'a') || 'b')"
control = Client()
callers = {}


def start(tenant, sql=ENDLESS, **who):
    """The query is registered before this returns."""
    client = Client(tenant=tenant, **who)
    query_id = client.start(sql, timeout_ms=100_000)
    callers[query_id] = client
    wait_until(lambda: query_id in control.live_queries())
    return query_id


def token(tenant, **terms):
    return control.call("POST", "/admin/tokens", {"tenant": tenant, **terms}).json["token"]


def listed(condition):
    listing = subprocess.check_output(["mgctl", "ps", os.environ["DATA"], "--json"])
    return {query["query_id"] for query in json.loads(listing) if condition(query)}


def running():
    return listed(lambda query: query["pid"] and query["write_turn"] != "awaited")


def held():
    return listed(lambda query: query["held_back"])


def awaiting_turn():
    return listed(lambda query: query["write_turn"] == "awaited")


def process_fields(pid):
    with open(f"/proc/{pid}/stat") as stat:
        return stat.read().rpartition(")")[2].split()


def is_stopped(pid):
    return process_fields(pid)[0] == "T"


def ticks(pid):
    return int(process_fields(pid)[11])


def cpu_ms(tenant):
    return control.call("GET", f"/admin/tenants/{tenant}").json["usage"]["cpu_ms"]


def let_use(tenant, more_ms):
    until = cpu_ms(tenant) + more_ms
    wait_until(lambda: cpu_ms(tenant) >= until)


def hold_turn(tenant):
    holder = Client(tenant=tenant)
    holder.rows("CREATE TABLE t(who)")
    holder.open_session()
    holder.rows("BEGIN IMMEDIATE")
    return holder


def least_served_first():
    """The quiet tenant's slot is held by a stream that nobody reads, which costs nothing."""
    stream = Client(tenant="quiet")
    rows = ENDLESS.replace("count(*)", "zeroblob(10000)")
    anchors = {stream.start(rows, format="arrow-stream"), start("busy")}
    current = start("busy")
    wait_until(lambda: running() == anchors | {current})
    waiting = {start(tenant): tenant for tenant in ("busy", "busy", "quiet")}
    let_use("busy", 200)
    control.cancel(current)
    (started,) = wait_until(lambda: running() - anchors)
    assert waiting[started] == "quiet"


def held_back():
    queries = {start("busy") for _ in range(3)}
    for query_id in queries:
        wait_until(lambda query_id=query_id: query_id in held())
        pid = control.live_queries()[query_id]["pid"]
        wait_until(lambda pid=pid: is_stopped(pid))
        wait_until(lambda pid=pid: not is_stopped(pid))
    assert Client(tenant="busy").scalar("SELECT 1") == 1

    for _ in range(2):
        assert control.cancel(wait_until(held).pop())["cancel_outcome"] == "accepted"
    wait_until(lambda: len(running()) == 1 and not held())


def cores_used(tenant, work):
    """Over long enough for a tenant to pay back what it used while mgd was not running."""
    began, before = time.monotonic(), cpu_ms(tenant)
    while time.monotonic() < began + 3:
        work()
    return (cpu_ms(tenant) - before) / (time.monotonic() - began) / 1000


def by_weight():
    for tenant in ["quiet"] + ["busy"] * 3:
        start(tenant)
    let_use("quiet", 50)
    wait_until(lambda: len(held()) >= 2)
    used = cores_used("busy", lambda: let_use("busy", 1))
    assert 0 < used <= 0.35, f"{used} cores, for a share of 0.2"


def short_queries_wait():
    start("quiet")
    let_use("quiet", 50)
    busy, short = Client(tenant="busy"), ENDLESS.replace("FROM c)", "FROM c LIMIT 4000)")
    used = cores_used("busy", lambda: busy.rows(short))
    assert 0 < used <= 0.15, f"{used} cores, for a share of 0.001"


def stopping_workers():
    pids = []
    for _ in range(3):
        query_id = start("busy", STUCK, session=Client(tenant="busy").open_session())
        control.wait_for_state(query_id, "executing")
        pids.append(control.live_queries()[query_id]["pid"])
        wait_until(lambda: ticks(pids[-1]) >= 10)  # by now it is inside instr()
        control.cancel(query_id)
    assert not control.live_queries()
    let_use("busy", 100)
    wait_until(lambda: sum(map(is_stopped, pids)) == 2)


def writers_need_slots():
    holder = hold_turn("busy")
    writers = {start("busy", f"INSERT INTO t VALUES (1); {ENDLESS}") for _ in range(8)}
    wait_until(lambda: awaiting_turn() == writers)
    holder.rows("COMMIT")
    for written in 3, 4:
        wait_until(lambda written=written: len(file_rows("SELECT * FROM t", "busy")) == written)
        let_use("busy", 100)
        assert (len(running()), len(awaiting_turn())) == (3, 8 - written)
        control.cancel(running().pop())


def owners_share_slots():
    agent = token("busy")
    queries = [start("busy", token=agent) for _ in range(4)]
    wait_until(lambda: running() == set(queries[:2]))
    refusal = Client(agent, "busy").sql("SELECT 1")
    assert refusal.status == 503, refusal
    message = refusal.json["error"]["message"]
    assert "max_queued is 2" in message and "server's admin" in message, message
    assert Client(token("busy"), "busy").scalar("SELECT 1") == 1
    assert running() == set(queries[:2])


def many_owners_share_slots():
    queries = {start("busy", token=token("busy")) for _ in range(6)}
    wait_until(lambda: running() == queries)
    assert Client(token("busy"), "busy").scalar("SELECT 1") == 1


def tenants_share_slots():
    """Two tenants fill the server's 6 slots and its queue of 12."""
    for tenant in ("busy", "default"):
        for _ in range(9):
            start(tenant)
    wait_until(lambda: len(running()) == 6)
    first = start("quiet")
    assert Client(tenant="quiet").scalar("SELECT 1") == 1
    queries = [first] + [start("quiet") for _ in range(3)]
    wait_until(lambda: running() & set(queries) == set(queries[:2]))
    refusal = Client(tenant="quiet").sql("SELECT 1")
    assert refusal.status == 503, refusal
    assert "server's queue is full" in refusal.json["error"]["message"], refusal


def owners_share_turn():
    holder = hold_turn("busy")
    tokens = {name: token("busy") for name in ("agent", "app")}
    for count, name in enumerate(["agent"] * 4 + ["app"], 1):
        start("busy", f"INSERT INTO t VALUES ('{name}')", token=tokens[name])
        wait_until(lambda count=count: len(awaiting_turn()) == count)
    holder.rows("COMMIT")
    assert [client.receive().status for client in callers.values()] == [200] * 5
    order = [who for (who,) in file_rows("SELECT who FROM t ORDER BY rowid", "busy")]
    assert order == ["agent", "app", "agent", "agent", "agent"], order


def credential_max_running():
    agent = token("busy", max_running=2)
    queries = [start("busy", token=agent) for _ in range(4)]
    other = start("busy")
    wait_until(lambda: running() == {other, *queries[:2]})
    let_use("busy", 50)
    assert running() == {other, *queries[:2]}
    control.cancel(queries[0])
    wait_until(lambda: running() == {other, *queries[1:3]})
