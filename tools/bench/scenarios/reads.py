"""Point reads: one row of 100,000 by its primary key."""

from collections.abc import Callable
from functools import partial

from .. import data
from ..bench import FLOOR, KEPT, Bench
from ..programs import Timing, Word
from ..servers import postgres


def rate(measure: Callable[[], Timing]) -> Callable[[], float]:
    return lambda: measure().rate


def run(bench: Bench) -> None:
    narrow = bench.database(data.items())
    with bench.mudguard() as mgd, bench.postgres() as pg, bench.datasette(narrow) as datasette:
        mgd.add_tenant("narrow", narrow)
        mgd.add_tenant("wide", bench.database(data.wide()))
        mgd.add_tenant("kept", narrow, queries_per_worker=KEPT)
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
    ratio, forked, wide = bench.report.ratio, rates["Mudguard"], rates["Mudguard, 100 tables"]
    ratio("against the floor, first step", forked, rates[FLOOR], "at least", 0.5)
    ratio("against the floor", forked, rates[FLOOR], "at least", 0.7)
    ratio("against pgbench -C", forked, rates.get("pgbench -C"), "at least", 8)
    ratio("against Datasette", forked, rates.get("Datasette"), "at least", 3)
    ratio(
        "100 tables, against pgbench -C", wide, rates.get("pgbench -C, 100 tables"), "at least", 2.5
    )
    ratio("kept, against PostgreSQL", kept["Mudguard"], kept.get("PostgreSQL"), "at least", 1)
