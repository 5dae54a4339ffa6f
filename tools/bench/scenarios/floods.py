"""Floods: 10,000 stalled connections, and ten times the queue's capacity."""

import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from http import HTTPStatus

from .. import crowd, data
from ..bench import Bench
from ..programs import require, wait_until
from ..servers.mudguard import Mudguard
from ..servers.process import memory_mib

RUNNING, QUEUED = 2, 1000
CONNECTIONS = 10 * QUEUED
ANSWER_MS = 250
KIB_PER_CONNECTION = 48
PROBE_PAUSE_S = 0.01


def slowest_control_ms(mgd: Mudguard) -> float:
    """Starts a query on a quiet tenant. Times its status and its cancel, on new connections."""
    query = f"/queries/{os.urandom(16).hex()}"
    times = []
    with mgd.connect() as connection:
        mgd.send(connection, "quiet", data.ENDLESS, query_id=query.rpartition("/")[2])
        wait_until(lambda: mgd.call("GET", "/t/quiet/queries"), "the query to start")
        for method, path in (("GET", query), ("POST", f"{query}/cancel")):
            start = time.perf_counter()
            answer = mgd.call(method, path)
            times.append((time.perf_counter() - start) * 1000)
        require(answer["cancel_outcome"] == "accepted", f"the cancel gave {answer}")
        connection.getresponse().read()
    return max(times)


def measure(bench: Bench, flood: Callable[[Mudguard, crowd.Crowd], None]) -> tuple[float, float]:
    """The slowest status or cancel from the flood's start to its end, and mgd's peak growth."""
    with bench.mudguard(max_queued=2 * QUEUED) as mgd, ThreadPoolExecutor(1) as pool:
        mgd.create_tenants(["quiet"])
        mgd.mgctl("tenant set", "default", f"max_running={RUNNING}", f"max_queued={QUEUED}")
        before = memory_mib(mgd.pid, "status", "VmRSS")

        def whole_flood() -> None:
            with closing(crowd.Crowd(mgd.port)) as connections:
                flood(mgd, connections)
                time.sleep(0.1 if bench.quick else 1)

        flooding, times = pool.submit(whole_flood), []
        while not flooding.done():
            times.append(slowest_control_ms(mgd))
            time.sleep(PROBE_PAUSE_S)
        flooding.result()
        times.append(slowest_control_ms(mgd))
        return max(times), memory_mib(mgd.pid, "status", "VmHWM") - before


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
    times = {f"Mudguard, {name}": [ms for ms, _ in runs[name]] for name in runs}
    sizes = {f"mgd, {name}": [mib * 1024 / count for _, mib in runs[name]] for name in runs}
    for name, figure in bench.report.chart("Slowest status or cancel", "ms", times).items():
        bench.report.target(f"status and cancel: {name}", figure, "under", ANSWER_MS)
    for name, figure in bench.report.chart("Peak memory a connection", "KiB", sizes).items():
        bench.report.target(f"memory a connection: {name}", figure, "under", KIB_PER_CONNECTION)
