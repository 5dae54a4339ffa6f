"""Durable inserts: one row and one commit per request."""

from collections.abc import Callable
from functools import partial

from .. import data, programs
from ..bench import FLOOR, KEPT, Bench
from ..programs import Timing, Word, require
from ..servers import postgres
from ..servers.mudguard import Mudguard

COUNT = "SELECT count(*) FROM events"
BARE = "SQLite, a bare loop"
SLOW_SYNC_MS = 2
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


def prepare(bench: Bench, mgd: Mudguard, pg: postgres.Postgres | None, kept: list[str]) -> None:
    empty = bench.database(data.events())
    mgd.add_tenant("forked", empty)
    for tenant in kept:
        mgd.add_tenant(tenant, empty, queries_per_worker=KEPT)
    if pg:
        pg.create("events", data.events("BIGSERIAL"))


def lone_client(bench: Bench, mgd: Mudguard, title: str) -> None:
    tenants = {"Mudguard": "forked", "Mudguard, kept": MANY[0]}
    lone = {name: partial(bench.load, mgd.inserts(own), 1, 1) for name, own in tenants.items()}
    bench.chart_timings(title, bench.sample(lone), "median_ms")


def on_this_disk(bench: Bench) -> None:
    with bench.mudguard() as mgd, bench.postgres() as pg:
        prepare(bench, mgd, pg, MANY)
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
        lone_client(bench, mgd, "A lone client's write")
    ratio, peer = bench.report.ratio, kept.get("PostgreSQL")
    one, many = kept["Mudguard, one tenant"], kept["Mudguard, 16 tenants"]
    ratio("against the floor's reads", forked["Mudguard"], forked[FLOOR], "at least", 0.2)
    ratio("against pgbench -C", forked["Mudguard"], forked.get("pgbench -C"), "at least", 7)
    ratio("kept, one tenant, against bare SQLite", one, kept[BARE], "at least", 0.6)
    ratio("kept, one tenant, against PostgreSQL", one, peer, "at least", 0.6)
    ratio("kept, 16 tenants, against PostgreSQL", many, peer, "at least", 0.5)


def on_a_slow_disk(bench: Bench) -> None:
    slow = f"syncs of {SLOW_SYNC_MS} ms"
    with bench.slow_disk(SLOW_SYNC_MS), bench.mudguard() as mgd, bench.postgres() as pg:
        prepare(bench, mgd, pg, MANY[:1])
        rates = bench.compare(
            f"With {slow}, 16 clients",
            "/s",
            {
                "Mudguard": ours(bench, mgd, "forked"),
                "Mudguard, kept": ours(bench, mgd, MANY[0]),
                "PostgreSQL, kept": theirs(bench, pg) if pg else None,
            },
        )
        lone_client(bench, mgd, f"A lone client's write, with {slow}")
    ratio, peer = bench.report.ratio, rates.get("PostgreSQL, kept")
    ratio(f"{slow}, against kept PostgreSQL", rates["Mudguard"], peer, "at least", 0.6)
    ratio(f"{slow}, kept, against PostgreSQL", rates["Mudguard, kept"], peer, "at least", 1)


def run(bench: Bench) -> None:
    on_this_disk(bench)
    on_a_slow_disk(bench)
