"""Point reads: one row of 100,000 by its primary key."""

from collections.abc import Callable
from functools import partial

from .. import data
from ..bench import FLOOR, KEPT, Bench
from ..programs import Mix, Timing, Word
from ..servers import postgres

LONE = {"Mudguard": "narrow", "Mudguard, 100 tables": "wide", "Mudguard, kept": "kept"}


def rate(measure: Callable[[], Timing]) -> Callable[[], float]:
    return lambda: measure().rate


def run(bench: Bench) -> None:
    narrow = bench.database(data.items())
    many = Mix(tenants=10 if bench.quick else 500, skew=0, keys=data.FLEET_ROWS, writes=0)
    with bench.mudguard() as mgd, bench.postgres() as pg, bench.datasette(narrow) as datasette:
        mgd.add_tenant("narrow", narrow)
        mgd.add_tenant("wide", bench.database(data.wide()))
        mgd.add_tenant("kept", narrow, queries_per_worker=KEPT)
        bench.add_fleet(mgd, many)
        bench.load(mgd.mixed(many))  # a tenant's first query parses its schema
        if pg:
            pg.create("narrow", data.items())
            pg.create("wide", data.wide())

        def ours(tenant: str) -> Callable[[], float]:
            return rate(partial(bench.load, mgd.reads(tenant)))

        def pgbench(database: str, *options: Word) -> Callable[[], float] | None:
            if pg is None:
                return None
            return rate(partial(pg.pgbench, database, postgres.READS, bench.seconds, *options))

        rates = bench.compare(
            "A process per query, 16 clients",
            "/s",
            {
                FLOOR: bench.fork_floor,
                "Mudguard": ours("narrow"),
                "pgbench -C": pgbench("narrow", "-C"),
                "Datasette": rate(partial(bench.load, datasette)) if datasette else None,
                "Mudguard, 100 tables": ours("wide"),
                "pgbench -C, 100 tables": pgbench("wide", "-C"),
                "Mudguard, 500 such tenants": rate(partial(bench.load, mgd.mixed(many))),
            },
        )
        kept = bench.compare(
            "Kept processes, 16 clients",
            "/s",
            {
                "Mudguard": ours("kept"),
                "PostgreSQL": pgbench("narrow"),
                "PostgreSQL, prepared": pgbench("narrow", "-M", "prepared"),
            },
        )
        lone = {name: partial(bench.load, mgd.reads(tenant), 1, 1) for name, tenant in LONE.items()}
        bench.chart_timings("A lone client's read", bench.sample(lone), "median_ms")
    ratio, forked, wide = bench.report.ratio, rates["Mudguard"], rates["Mudguard, 100 tables"]
    ratio("against the floor, first step", forked, rates[FLOOR], "at least", 0.5)
    ratio("against the floor", forked, rates[FLOOR], "at least", 0.7)
    ratio("against pgbench -C", forked, rates.get("pgbench -C"), "at least", 12)
    ratio("against Datasette", forked, rates.get("Datasette"), "at least", 3)
    forking = rates.get("pgbench -C, 100 tables")
    ratio("100 tables, against pgbench -C", wide, forking, "at least", 10)
    ratio(
        "500 tenants, against pgbench -C",
        rates["Mudguard, 500 such tenants"],
        forking,
        "at least",
        7,
    )
    ratio("kept, against PostgreSQL", kept["Mudguard"], kept.get("PostgreSQL"), "at least", 1.1)
