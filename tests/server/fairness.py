import json
import os
import subprocess

from client import ENDLESS, Client, file_rows, new_id, wait_until
from daemon import Fault

control = Client()
callers = []


def start(tenant):
    """An endless query, registered before this returns."""
    callers.append(Client(tenant=tenant))
    query_id = callers[-1].start(ENDLESS, timeout_ms=100_000)
    wait_until(lambda: query_id in control.live_queries())
    return query_id


def running():
    return {key for key, query in control.live_queries().items() if query["state"] == "executing"}


def full_queue():
    """A tenant gets half of the server's slots and of its queue."""
    first = start("busy")
    wait_until(lambda: running() == {first})
    queued = [start("busy"), start("busy")]
    busy, refused = Client(tenant="busy"), new_id()
    answer = busy.sql("CREATE TABLE t(n)", query_id=refused)
    assert (answer.status, answer.json["error"]["code"]) == (503, "QUERY_REGISTRY_FULL"), answer
    assert busy.status(refused)["status"] == "unknown"
    assert Client(tenant="quiet").scalar("SELECT 1") == 1

    for query_id in *queued, first:
        assert busy.cancel(query_id)["cancel_outcome"] == "accepted"
    busy.rows("CREATE TABLE t(n)", query_id=refused)
    assert file_rows("SELECT count(*) FROM t", "busy") == [(0,)]


def rotation():
    """Each tenant keeps one slot throughout; the third slot is the one they compete for."""
    anchors = {start("busy"), start("quiet")}
    current = start("busy")
    wait_until(lambda: running() == anchors | {current})
    waiting = {start(tenant): tenant for tenant in ["busy"] * 4 + ["quiet"] * 2}
    order = []
    for _ in range(4):
        control.cancel(current)
        (current,) = wait_until(lambda: running() - anchors)
        order.append(waiting[current])
    assert order in (["busy", "quiet"] * 2, ["quiet", "busy"] * 2), order


def held():
    listing = subprocess.check_output(["mgctl", "ps", os.environ["DATA"], "--json"])
    return {query["query_id"] for query in json.loads(listing) if query["held_back"]}


def process_state(query_id):
    with open(f"/proc/{control.live_queries()[query_id]['pid']}/stat") as stat:
        return stat.read().rpartition(")")[2].split()[0]


def held_back():
    cores = len(os.sched_getaffinity(0))
    oldest, *younger = [start("busy") for _ in range(cores + 2)]
    other = start("quiet")
    wait_until(lambda: len(held()) >= 2)
    assert not held() & {oldest, other}
    wait_until(lambda: any(process_state(query_id) in "STt" for query_id in held()))
    assert Client(tenant="busy").scalar("SELECT 1") == 1

    victim = wait_until(held).pop()
    assert control.cancel(victim)["cancel_outcome"] == "accepted"
    younger.remove(victim)
    last = younger.pop()
    for query_id in oldest, other, *younger:
        control.cancel(query_id)
    wait_until(lambda: not held() and process_state(last) == "R")


def large_bodies():
    def send(tenant):
        callers.append(Client(tenant=tenant))
        return callers[-1].start(ENDLESS + " " * 600_000)

    held_parser = Fault("before-parse", "hold")
    first = send("busy")
    held_parser.wait()
    later = [send("busy"), send("busy")]
    other = send("quiet")
    for _ in range(200):  # each takes a round of the loop, which also reads more of those bodies
        control.call("GET", "/health")
    assert Client(tenant="quiet").scalar("SELECT length(?)", params=["x" * 20_000]) == 20_000
    held_parser.release()
    wait_until(lambda: len(control.live_queries()) == 2 + len(later))
    assert list(control.live_queries())[:2] == [first, other]


def assured_sessions():
    for tenant, allowed in ("busy", 384), ("quiet", 3):
        client = Client(tenant=tenant)
        statuses = [client.call("POST", "/sessions").status for _ in range(allowed + 1)]
        assert statuses == [200] * allowed + [503], tenant
