"""A fleet: 1,000 tenants with an application's schema, skewed, nine reads to one write."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from .. import crowd, data
from ..bench import KEPT, Bench
from ..programs import Mix, Timing, require
from ..report import Figure
from ..servers import mudguard
from ..servers.mudguard import Mudguard
from ..servers.postgres import Postgres
from ..servers.process import memory_mib

Load = Callable[[], Timing]
Runs = dict[str, list[Timing]]
# PostgreSQL reads the definition of a table only when a query names it, and making 100,000 tables
# would take it many minutes. So it gets only the two that the load uses, which can only help it.
USED_TABLES = data.items(data.FLEET_ROWS) + data.events("BIGSERIAL")
DEFAULT_BACKENDS = 90  # what PostgreSQL's default max_connections leaves room for
POOLED = "PostgreSQL, databases, PgBouncer"
ALL_BACKENDS = "The same, with a backend for each"
SCHEMAS = "PostgreSQL, a schema each"
FORKS = ("worker_forks_total", "template_forks_total")


def fill(pg: Postgres, names: list[str], cores: int) -> None:
    """A database for each tenant, and one more with a schema for each."""
    pg.set_syncs(False)
    pg.create("model", USED_TABLES)
    pg.sql("CREATE DATABASE schemas")

    def create(some: list[str]) -> None:
        copies = (f"CREATE DATABASE {name} TEMPLATE model STRATEGY FILE_COPY;" for name in some)
        pg.script("".join(copies))
        schemas = (f"CREATE SCHEMA {name}; SET search_path = {name};" for name in some)
        pg.script("".join(schema + USED_TABLES for schema in schemas), "schemas")

    with ThreadPoolExecutor(cores) as pool:
        list(pool.map(create, (names[i::cores] for i in range(cores))))
    pg.sql("VACUUM ANALYZE", "schemas")
    pg.sql("CHECKPOINT")
    pg.set_syncs(True)


def measure(bench: Bench, name: str, load: Load) -> Runs:
    """Servers do not take turns here: after its load, each has a thousand databases to tidy."""
    os.sync()
    bench.sample({name: load}, repeats=1)  # to warm it up
    return bench.sample({name: load})


def measure_postgres(bench: Bench, mix: Mix) -> Runs:
    most = mix.tenants * 3 // 2 + DEFAULT_BACKENDS
    read, write = (sql.format(data.KEY_MARK) for sql in (data.READ, data.INSERT))
    qualified = (
        read.replace("items", f"{Mix.NAME}.items"),
        write.replace("events", f"{Mix.NAME}.events"),
    )
    with bench.postgres(max_connections=most + 200) as pg:
        if pg is None:
            return {}
        fill(pg, mix.names, bench.cores)
        load = partial(bench.pgload, pg.environment, mix, "schemas", *qualified)
        runs = measure(bench, SCHEMAS, load)
        for name, backends in ((POOLED, DEFAULT_BACKENDS), (ALL_BACKENDS, most)):
            with bench.pgbouncer(pg, backends) as bouncer:
                if bouncer is not None:
                    load = partial(bench.pgload, bouncer, mix, Mix.NAME, read, write)
                    runs |= measure(bench, name, load)
    return runs


def report_costs(bench: Bench, mgd: Mudguard, load: Load) -> None:
    before = mgd.metric(*FORKS)
    count = load().count
    forks = Figure("", "forks", [(mgd.metric(*FORKS) - before) / count])
    bench.report.target("forks for each query", forks, "at most", 1.1)
    sizes = [
        memory_mib(pid, "smaps_rollup", "Pss") + memory_mib(pid, "status", "VmPTE")
        for pid in mgd.children("mg-template")
    ]
    require(sizes, "no tenant has a template")
    size = Figure("", "MiB", [sum(sizes) / len(sizes)])
    bench.report.target("a template's memory, with its page tables", size, "under", 1)


def run(bench: Bench) -> None:
    mix = Mix(tenants=20 if bench.quick else 1000, skew=1, keys=data.FLEET_ROWS, writes=0.1)
    crowd.descriptors()
    with bench.mudguard() as mgd:
        bench.add_fleet(mgd, mix)
        runs = measure(bench, "Mudguard", partial(bench.load, mgd.mixed(mix)))
        report_costs(bench, mgd, partial(bench.load, mgd.mixed(mix)))
    with mudguard.serve(bench.build, mgd.directory, {"queries_per_worker": KEPT}) as mgd:
        runs |= measure(bench, "Mudguard, kept", partial(bench.load, mgd.mixed(mix)))
    runs |= measure_postgres(bench, mix)
    rates = bench.chart_timings("Queries, 16 clients", runs, "rate")
    bench.chart_timings("Median time", runs, "median_ms")
    bench.chart_timings("99th percentile", runs, "p99_ms")
    bench.report.ratio(
        "against databases behind PgBouncer", rates["Mudguard"], rates.get(POOLED), "at least", 2
    )
