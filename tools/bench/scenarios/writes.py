"""Durable inserts: one row and one synced commit per request."""

from collections.abc import Callable

from .. import data, programs
from ..bench import FLOOR, KEPT, Bench
from ..programs import Timing, Word, require
from ..servers import postgres
from ..servers.mudguard import Mudguard

COUNT = "SELECT count(*) FROM events"
BARE = "SQLite, a bare loop"
MANY = [f"kept{i}" for i in range(16)]


def checked(count_rows: Callable[[], int], insert: Callable[[], Timing]) -> Callable[[], float]:
    def measure() -> float:
        before, timing = count_rows(), insert()
        added = count_rows() - before
        require(added == timing.count, f"{timing.count} inserts succeeded, and added {added} rows")
        return timing.rate

    return measure


def ours(bench: Bench, mgd: Mudguard, *tenants: str) -> Callable[[], float]:
    return checked(
        lambda: sum(mgd.timed(tenant, COUNT)[0] for tenant in tenants),
        lambda: bench.load(mgd.inserts(*tenants)),
    )


def theirs(bench: Bench, pg: postgres.Postgres, *options: Word) -> Callable[[], float]:
    return checked(
        lambda: int(pg.sql(COUNT, "events")),
        lambda: pg.pgbench("events", postgres.INSERTS, bench.seconds, *options),
    )


def bare(bench: Bench) -> Callable[[], float]:
    path = data.create(bench.new_directory() / "bare.db", data.events())
    return checked(
        lambda: int(bench.fetch(path, COUNT)["sum"]),
        lambda: Timing.parse(programs.run(bench.native("floor"), "commit", path, bench.seconds)),
    )


def run(bench: Bench) -> None:
    empty = bench.database(data.events())
    with bench.mudguard() as mgd, bench.postgres() as pg:
        mgd.add_tenant("forked", empty)
        for tenant in MANY:
            mgd.add_tenant(tenant, empty, queries_per_worker=KEPT)
        if pg:
            pg.create("events", data.events("BIGSERIAL"))
        forked = bench.compare(
            "A process per query, 16 clients",
            "/s",
            {
                FLOOR: bench.fork_floor,
                "Mudguard": ours(bench, mgd, "forked"),
                "pgbench -C": theirs(bench, pg, "-C") if pg else None,
            },
        )
        kept = bench.compare(
            "Kept processes, 16 clients",
            "/s",
            {
                BARE: bare(bench),
                "Mudguard, one tenant": ours(bench, mgd, MANY[0]),
                "Mudguard, 16 tenants": ours(bench, mgd, *MANY),
                "PostgreSQL": theirs(bench, pg) if pg else None,
            },
        )
    ratio, one, many = (
        bench.report.ratio,
        kept["Mudguard, one tenant"],
        kept["Mudguard, 16 tenants"],
    )
    ratio("against the floor's reads", forked["Mudguard"], forked[FLOOR], "at least", 0.2)
    ratio("against pgbench -C", forked["Mudguard"], forked.get("pgbench -C"), "at least", 5)
    ratio("kept, one tenant, against bare SQLite", one, kept[BARE], "at least", 0.6)
    ratio("kept, 16 tenants, against PostgreSQL", many, kept.get("PostgreSQL"), "at least", 0.5)
