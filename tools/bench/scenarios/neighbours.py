"""A tenant with one client, beside a hostile one."""

import os
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from .. import data, loads
from ..bench import Bench
from ..programs import Failure, Timing, Word, wait_until
from ..programs import run as run_program
from ..servers import postgres
from ..servers.mudguard import Mudguard

RUN_S = 0.4
WARM_UP_S = 0.5  # the load's first forks and connections are not its steady state
ALONE = "Mudguard, alone"


@dataclass
class Suffering:
    shares: list[float]  # of the rate alone, in per cent
    stop_ms: float  # the later of cancel and deadline, at p99


def stop_ms(bench: Bench, mgd: Mudguard) -> float:
    token = mgd.mgctl("token create", "--tenant", "quiet").strip()
    count = 10 if bench.quick else 100

    def p99_ms(way: str) -> float:
        command: list[Word] = [bench.native("stop"), "mudguard", way, count, mgd.port, data.ENDLESS]
        return Timing.parse(run_program(*command, env={"MG_TOKEN": token})).p99_ms

    with ThreadPoolExecutor() as pool:
        return max(pool.map(p99_ms, ("cancel", "deadline")))


def suffer(bench: Bench, load: loads.Load) -> Suffering:
    """On a new server, so that no load inherits the damage of another."""
    with bench.mudguard() as mgd:
        mgd.add_tenant("quiet", bench.database(data.items()))
        mgd.add_tenant(loads.TENANT, bench.database(loads.SCHEMA))

        def rates() -> list[float]:
            return [bench.load(mgd.reads("quiet"), 1, RUN_S).rate for _ in range(bench.repeats)]

        alone = statistics.median(rates())
        with loads.running(bench, mgd, load):
            time.sleep(WARM_UP_S)
            return Suffering([100 * rate / alone for rate in rates()], stop_ms(bench, mgd))


def postgres_shares(bench: Bench, pg: postgres.Postgres, load: loads.Load) -> list[float]:
    def rate() -> float:
        return pg.pgbench("quiet", postgres.READS, 1, "-c", 1, "-j", 1).rate

    alone = rate()
    with pg.loaded(loads.TENANT, f"{load.postgres};", load.reconnects):
        time.sleep(WARM_UP_S)
        return [100 * rate() / alone]


def beside_hostile(bench: Bench, chosen: dict[str, loads.Load]) -> None:
    shares: dict[str, list[float]] = {}
    stops: dict[str, list[float]] = {}
    for name, load in chosen.items():
        try:
            suffering = suffer(bench, load)
        except Failure as failure:  # such as a request of the neighbour that failed
            bench.report.fail(f"beside {name}: {failure}")
            continue
        shares[f"Mudguard, {name}"] = suffering.shares
        stops[f"Mudguard, {name}"] = [suffering.stop_ms]
    peers = {name: load for name, load in chosen.items() if load.postgres}
    with bench.postgres() as pg:
        if pg and peers:
            pg.create("quiet", data.items())
            pg.create(loads.TENANT, f"{data.orders(loads.ROWS)} {data.events('SERIAL')}")
            for name, load in peers.items():
                shares[f"PostgreSQL, {name}"] = postgres_shares(bench, pg, load)
    kept = bench.report.chart("The rate of point reads that it keeps beside", "%", shares)
    stopped = bench.report.chart("Its cancels and deadlines, at p99, beside", "ms", stops)
    for name, figure in stopped.items():
        beside = name.removeprefix("Mudguard, ")
        bench.report.target(f"rate kept beside {beside}", kept[name], "at least", 45)
        bench.report.target(f"stopping beside {beside}", figure, "at most", 10)


def long_beside_short(bench: Bench, mgd: Mudguard) -> None:
    steps = 3 * bench.large_rows
    alone = partial(
        mgd.time_answer, "default", f"{data.series(steps)} SELECT count(*) FROM c", steps
    )

    def beside() -> float:
        with bench.background_load(mgd.reads("quiet")):
            wait_until(lambda: len(mgd.call("GET", "/queries")), "the point reads to start")
            return alone()

    busy = "Mudguard, beside 16 clients' point reads"
    times = bench.compare("A long query", "ms", {ALONE: alone, busy: beside})
    bench.report.ratio("a long query's time beside them", times[busy], times[ALONE], "at most", 5)


def run(bench: Bench) -> None:
    words = os.environ.get("LOADS", "").split(",")
    chosen = {name: load for name, load in loads.LOADS.items() if any(w in name for w in words)}
    beside_hostile(bench, chosen)
    with bench.mudguard() as mgd:
        mgd.add_tenant("quiet", bench.database(data.items()))
        long_beside_short(bench, mgd)
