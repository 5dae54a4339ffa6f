"""Fairness: a tenant beside another that keeps every core busy."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from .. import data
from ..bench import Bench
from ..programs import Timing, require, wait_until
from ..servers import postgres
from ..servers.mudguard import Mudguard

SPINNERS = 8
NOISE = {
    "reads": data.ENDLESS,
    "scripts": f"SELECT 1; {data.ENDLESS}; SELECT 2",
    "sessions": f"BEGIN DEFERRED; {data.ENDLESS}",
}
ALONE = "Mudguard, alone"


@contextmanager
def spinning(mgd: Mudguard, kind: str) -> Iterator[None]:
    """The default tenant runs endless queries. Closing their connections ends them."""

    def live() -> int:
        queries = mgd.call("GET", "/queries")
        return sum(query["tenant"] == "default" and query["pid"] is not None for query in queries)

    with ExitStack() as stack:
        for _ in range(SPINNERS):
            session = mgd.call("POST", "/sessions")["session_id"] if kind == "sessions" else None
            if session:
                stack.callback(mgd.call, "DELETE", f"/sessions/{session}")
            mgd.send(stack.enter_context(mgd.connect()), "default", NOISE[kind], session=session)
        wait_until(lambda: live() == SPINNERS, "the endless queries to start")
        yield
        require(live() == SPINNERS, "an endless query ended")
    wait_until(lambda: live() == 0, "the endless queries to stop")


def short_beside_endless(bench: Bench, mgd: Mudguard) -> None:
    def beside(kind: str) -> Timing:
        with spinning(mgd, kind):
            return bench.load(mgd.reads("quiet"))

    names = {kind: f"Mudguard, beside {SPINNERS} endless {kind}" for kind in NOISE}
    noisy = {name: partial(beside, kind) for kind, name in names.items()}
    runs = bench.sample({ALONE: lambda: bench.load(mgd.reads("quiet")), **noisy})
    rates = bench.chart_timings("Point reads, 16 clients", runs, "rate")
    medians = bench.chart_timings("Their median latency", runs, "median_ms")
    for kind, name in names.items():
        ratio = bench.report.ratio
        ratio(f"throughput kept beside {kind}", rates[name], rates[ALONE], "at least", 0.5)
        ratio(f"latency beside {kind}", medians[name], medians[ALONE], "under", 2)


def postgres_beside_endless(bench: Bench, pg: postgres.Postgres) -> None:
    def alone() -> float:
        return pg.pgbench("quiet", postgres.READS, bench.seconds).rate

    def beside() -> float:
        # Unlike the recursive query, this one keeps no rows, which would fill the disk.
        with pg.spinning(
            "SELECT count(*) FROM (SELECT generate_series(1, 1e15::int8)) s", SPINNERS
        ):
            return alone()

    pg.create("quiet", data.items())
    contenders = {
        "PostgreSQL, alone": alone,
        f"PostgreSQL, beside {SPINNERS} endless reads": beside,
    }
    bench.compare("Point reads on kept connections, 16 clients", "/s", contenders)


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
    with bench.mudguard() as mgd:
        mgd.add_tenant("quiet", bench.database(data.items()))
        short_beside_endless(bench, mgd)
        long_beside_short(bench, mgd)
    with bench.postgres() as pg:
        if pg:
            postgres_beside_endless(bench, pg)
