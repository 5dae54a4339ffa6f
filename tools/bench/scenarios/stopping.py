"""Stopping a query that would never end."""

from collections.abc import Callable

from .. import data, programs
from ..bench import Bench
from ..programs import Timing

# It spends minutes in one call of instr(), where only killing the worker stops it.
STUCK = "SELECT instr(hex(zeroblob(750000)), hex(zeroblob(375000)) || 'b')"
OURS = {"Mudguard, a loop": data.ENDLESS, "Mudguard, a stuck function": STUCK}
WAYS = {
    "cancel": ("Cancel sent until the error arrives", "pg_cancel_backend"),
    "deadline": ("Reply after the deadline", "statement_timeout"),
}


def stop(
    bench: Bench, server: str, way: str, port: int, sql: str, environment: dict[str, str]
) -> Callable[[], Timing]:
    count = 10 if bench.quick else 100
    return lambda: Timing.parse(
        programs.run(bench.native("stop"), server, way, count, port, sql, env=environment)
    )


def judge(bench: Bench, way: str, runs: dict[str, list[Timing]]) -> None:
    title, peer = WAYS[way]
    medians = bench.chart_timings(f"{title}: median", runs, "median_ms")
    tails = bench.chart_timings(f"{title}: 99th percentile", runs, "p99_ms")
    for name in OURS:
        case = f"{way}, {name.removeprefix('Mudguard, ')}"
        for measure, figures in (("median", medians), ("p99", tails)):
            theirs = figures.get("PostgreSQL, a loop")
            bench.report.ratio(
                f"{case}, {measure} against {peer}", figures[name], theirs, "under", 0.5
            )
        if OURS[name] == STUCK:
            bench.report.target(f"{case}, median", medians[name], "at most", 1)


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
