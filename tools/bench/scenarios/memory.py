"""Memory: at rest, after many queries, and with large results."""

import time

from .. import data
from ..bench import KEPT, Bench
from ..programs import require
from ..report import Figure
from ..servers.mudguard import Mudguard
from ..servers.process import memory_mib

# Well past what the registry of finished queries holds.
MANY_QUERIES = 100_000
# Growth below this is the allocator's noise.
FLAT_MIB = 1


def flat(bench: Bench, title: str, readings: dict[str, float]) -> None:
    bench.report.chart(title, "MiB", {name: [mib] for name, mib in readings.items()})
    first, last = readings.values()
    bench.report.target(f"growth: {title}", Figure("", "MiB", [last - first]), "under", FLAT_MIB)


def at_rest(bench: Bench, mgd: Mudguard) -> None:
    idle, before = memory_mib(mgd.pid, "status", "VmRSS"), mgd.children()
    mgd.add_tenant("forked", bench.database(data.items()))
    bench.load(mgd.reads("forked"))
    time.sleep(0.5)  # for the last workers to exit, and their replacements to open the database
    spares = mgd.children("mg-worker") - before
    require(spares, "a busy tenant has no spare workers")
    private = [memory_mib(pid, "smaps_rollup", "Private_Clean", "Private_Dirty") for pid in spares]
    figures = bench.report.chart(
        "At rest",
        "MiB",
        {"mgd, resident": [idle], "Mudguard's spare worker, private": [max(private)]},
    )
    for (name, figure), bound in zip(figures.items(), (20, 1), strict=True):
        bench.report.target(name, figure, "under", bound)


def after_many_queries(bench: Bench, mgd: Mudguard) -> None:
    mgd.add_tenant("kept", bench.database(data.items()), queries_per_worker=KEPT)
    readings, done = {}, 0
    for _ in range(2):
        goal = done + (1 if bench.quick else MANY_QUERIES)
        while done < goal:
            done += bench.load(mgd.reads("kept")).count
        readings[f"mgd after {done:,} queries"] = memory_mib(mgd.pid, "status", "VmRSS")
    if not bench.quick:  # which does not fill the registry
        flat(bench, "mgd once its registry is full", readings)


def with_results(bench: Bench, form: str) -> None:
    """A session keeps its worker, whose peak can then be read."""
    daemon, worker = {}, {}
    with bench.mudguard(max_output_size="1GiB") as mgd:
        session = mgd.call("POST", "/sessions")["session_id"]
        for rows in (bench.large_rows // 10, bench.large_rows):
            sql = f"{data.series(rows)} SELECT n, n / 8.0, printf('%0100d', n) FROM c"
            size = mgd.discard("default", sql, format=form, session=session)
            require(size > 100 * rows, f"the {form} result is too short")
            daemon[f"mgd, {rows:,} rows"] = memory_mib(mgd.pid, "status", "VmHWM")
            peaks = [memory_mib(pid, "status", "VmHWM") for pid in mgd.children()]
            worker[f"Mudguard's worker, {rows:,} rows"] = max(peaks)
    flat(bench, f"mgd's peak with {form}", daemon)
    flat(bench, f"the worker's peak with {form}", worker)


def run(bench: Bench) -> None:
    with bench.mudguard() as mgd:
        at_rest(bench, mgd)
        after_many_queries(bench, mgd)
    for form in ("json", "arrow-stream"):
        with_results(bench, form)
