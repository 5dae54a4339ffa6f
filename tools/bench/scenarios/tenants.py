"""Many tenants, nearly all of them idle."""

import random
import shutil
import statistics
import time

from .. import data
from ..bench import Bench
from ..report import Relation
from ..servers import mudguard
from ..servers.process import memory_mib

ROWS = 100
IDLE_S = 1
CHECKS: dict[str, tuple[str, Relation, float]] = {
    "start-up": ("ms", "under", 1000),
    "a cold tenant's first query": ("ms", "under", 3),
    "resident memory": ("MiB", "under", 64),
    "left once all are idle": ("workers", "at most", 0),
}


def cold_query_ms(mgd: mudguard.Mudguard, tenant: str) -> float:
    time.sleep(0.005)  # for the previous tenant's worker to exit
    key = data.FIRST_KEY + random.randrange(ROWS)
    return mgd.time_answer(tenant, data.READ.format(key), key + data.VALUE_OFFSET)


def idle_workers(mgd: mudguard.Mudguard) -> int:
    """All of mgd's children but the fork server, once the tenants have had time to go idle."""
    end = time.monotonic() + IDLE_S + 5
    while (workers := len(mgd.children()) - 1) > 0 and time.monotonic() < end:
        time.sleep(0.1)
    return workers


def run(bench: Bench) -> None:
    names = [f"tenant{i}" for i in range(200 if bench.quick else 10_000)]
    queried = random.sample(names, len(names) // 100)  # only these hold data
    files = bench.new_directory()
    for name in queried:
        shutil.copy(bench.database(data.items(ROWS)), files / f"{name}.db")
    with bench.mudguard() as first:
        first.mgctl("tenant import", "--dir", files)
        first.create_tenants(sorted(set(names) - set(queried)))

    runs: dict[str, list[float]] = {check: [] for check in CHECKS}
    start_up, cold, memory, workers = runs.values()
    for _ in range(bench.repeats):
        settings = {"idle_worker_timeout": f"{IDLE_S}s", "idle_template_timeout": f"{IDLE_S}s"}
        with mudguard.serve(bench.build, first.directory, settings) as mgd:
            start_up.append(mgd.start_ms)
            cold.append(statistics.median(cold_query_ms(mgd, name) for name in queried))
            memory.append(memory_mib(mgd.pid, "status", "VmRSS"))
            workers.append(idle_workers(mgd))
    for check, (unit, relation, bound) in CHECKS.items():
        chart = bench.report.chart(f"{len(names):,} tenants: {check}", unit, {"mgd": runs[check]})
        bench.report.target(check, chart["mgd"], relation, bound)
