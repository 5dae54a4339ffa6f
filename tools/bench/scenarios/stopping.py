"""Stopping a query that would never end."""

from collections.abc import Callable

from .. import data, programs
from ..bench import Bench
from ..programs import Timing

OURS = {"Mudguard, a loop": data.ENDLESS, "Mudguard, a stuck function": data.STUCK}
WAYS = {"cancel": "Cancel sent until the error arrives", "deadline": "Reply after the deadline"}


def stop(
    bench: Bench, server: str, way: str, port: int, sql: str, environment: dict[str, str]
) -> Callable[[], Timing]:
    count = 10 if bench.quick else 100
    return lambda: Timing.parse(
        programs.run(bench.native("stop"), server, way, count, port, sql, env=environment)
    )


def judge(bench: Bench, way: str, runs: dict[str, list[Timing]]) -> None:
    medians = bench.chart_timings(f"{WAYS[way]}: median", runs, "median_ms")
    bench.chart_timings(f"{WAYS[way]}: 99th percentile", runs, "p99_ms")
    for name in OURS:
        case = f"{way}, {name.removeprefix('Mudguard, ')}"
        bench.report.target(f"{case}, median", medians[name], "under", 0.5)


def run(bench: Bench) -> None:
    with bench.mudguard() as mgd, bench.postgres() as pg:
        for way in WAYS:
            contenders = {
                name: stop(bench, "mudguard", way, mgd.port, sql, {"MG_TOKEN": mgd.token})
                for name, sql in OURS.items()
            }
            if pg:
                theirs = stop(bench, "postgres", way, pg.port, data.ENDLESS, pg.environment)
                contenders["PostgreSQL, a loop"] = theirs
            judge(bench, way, bench.sample(contenders))
