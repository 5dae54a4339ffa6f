"""Floods: 10,000 stalled connections, and ten times the queue's capacity."""

import json
import os
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from http.client import HTTPConnection
from typing import Any

from .. import crowd, data
from ..bench import Bench
from ..programs import require, wait_until
from ..servers.mudguard import Mudguard
from ..servers.process import memory_mib

RUNNING, QUEUED = 2, 1000
CONNECTIONS = 10 * QUEUED
ANSWER_MS = 250
CONNECTION_KIB = 48
HOLD_S = 0.5
PROBE_PAUSE_S = 0.01
Flood = Callable[[Mudguard, crowd.Crowd], None]


@dataclass
class Worst:
    """The slowest status or cancel on each kind of connection, and mgd's peak growth."""

    open_ms: float = 0
    new_ms: float = 0
    mib: float = 0


def probe(mgd: Mudguard, caller: HTTPConnection, watcher: HTTPConnection, worst: Worst) -> None:
    """Starts a query on a quiet tenant, asks for its status and cancels it."""

    def timed(method: str, path: str, connection: HTTPConnection) -> tuple[Any, float]:
        start = time.perf_counter()
        connection.request(method, path, headers=mgd.headers)
        return json.loads(mgd.receive(connection).read()), (time.perf_counter() - start) * 1000

    query_id = os.urandom(16).hex()
    mgd.send(caller, "quiet", data.ENDLESS, query_id=query_id)
    wait_until(lambda: len(timed("GET", "/t/quiet/queries", watcher)[0]), "the query to start")
    with closing(HTTPConnection("127.0.0.1", mgd.port, timeout=crowd.PATIENCE_S)) as unopened:
        worst.new_ms = max(worst.new_ms, timed("GET", f"/queries/{query_id}", unopened)[1])
    _, status_ms = timed("GET", f"/queries/{query_id}", watcher)
    answer, cancel_ms = timed("POST", f"/queries/{query_id}/cancel", watcher)
    require(answer["cancel_outcome"] == "accepted", f"the cancel gave {answer}")
    worst.open_ms = max(worst.open_ms, status_ms, cancel_ms)
    caller.getresponse().read()


def hold(flood: Flood, mgd: Mudguard) -> None:
    with closing(crowd.Crowd(mgd.port)) as connections:
        flood(mgd, connections)
        time.sleep(HOLD_S)


def measure(bench: Bench, flood: Flood) -> Worst:
    """Probes from the flood's start until it has been cleared away."""
    with bench.mudguard(max_queued=2 * QUEUED) as mgd, ProcessPoolExecutor(1) as pool:
        mgd.create_tenants(["quiet"])
        mgd.mgctl("tenant set", "default", f"max_running={RUNNING}", f"max_queued={QUEUED}")
        worst, before = Worst(), memory_mib(mgd.pid, "status", "VmRSS")
        with mgd.connect() as caller, mgd.connect() as watcher:
            flooding = pool.submit(hold, flood, mgd)
            while not flooding.done():
                probe(mgd, caller, watcher, worst)
                time.sleep(PROBE_PAUSE_S)
            flooding.result()
            probe(mgd, caller, watcher, worst)
        worst.mib = memory_mib(mgd.pid, "status", "VmHWM") - before
        return worst


def stall(count: int, kind: str, mgd: Mudguard, connections: crowd.Crowd) -> None:
    connections.join(count, crowd.stalls(mgd.token)[kind])
    for _ in range(0 if kind == "idle" else 3):
        connections.send(b" ")


def half_close(count: int, mgd: Mudguard, connections: crowd.Crowd) -> None:
    connections.join(count, crowd.request(mgd.token))
    connections.half_close()
    connections.await_answers(count)


def overload(count: int, mgd: Mudguard, connections: crowd.Crowd) -> None:
    connections.join(count, crowd.request(mgd.token))
    refused = connections.await_answers(count - RUNNING - QUEUED)
    require(set(refused) == {HTTPStatus.SERVICE_UNAVAILABLE}, f"the answers were {refused}")


def run(bench: Bench) -> None:
    count = 2 * QUEUED if bench.quick else CONNECTIONS
    floods = {kind: partial(stall, count, kind) for kind in crowd.stalls("")}
    floods["half-closed"] = partial(half_close, count)
    floods["queries for a full queue"] = partial(overload, count)
    runs = bench.sample({name: partial(measure, bench, flood) for name, flood in floods.items()})
    charts: dict[str, tuple[str, float, Callable[[Worst], float]]] = {
        "Slowest status or cancel, open connection": ("ms", ANSWER_MS, lambda w: w.open_ms),
        "Slowest status, new connection": ("ms", ANSWER_MS, lambda w: w.new_ms),
        "Peak memory for each connection": ("KiB", CONNECTION_KIB, lambda w: w.mib * 1024 / count),
    }
    for title, (unit, bound, pick) in charts.items():
        values = {f"Mudguard, {name}": [pick(worst) for worst in runs[name]] for name in runs}
        for name, figure in bench.report.chart(title, unit, values).items():
            bench.report.target(f"{title}: {name.partition(', ')[2]}", figure, "under", bound)
