"""What insights and usage cost a point read.

A few percent is less than the drift between two runs. So two tenants share one load, and each is
held to the CPU time that it is charged for a query, in its workers and in mgd. Usage has no switch:
without insights a query still adds up its rows.
"""

import json

from .. import data
from ..bench import KEPT, Bench
from ..programs import require
from ..report import Figure
from ..servers.mudguard import Mudguard

PAIRS = 9
SWITCHES = {"Mudguard": "on", "Mudguard, insights = off": "off"}


def used(mgd: Mudguard, tenant: str) -> tuple[float, int]:
    hours = json.loads(mgd.mgctl("usage", "--tenant", tenant, "--json"))
    return sum(hour["cpu_ms"] for hour in hours), sum(hour["queries"] for hour in hours)


def measure_pair(bench: Bench, mgd: Mudguard, pair: int) -> dict[str, float]:
    """Microseconds for a query, on two new tenants, once they are warm."""
    tenants = {name: f"{switch}-{pair}" for name, switch in SWITCHES.items()}
    for name, tenant in tenants.items():
        mgd.add_tenant(tenant, bench.database(data.items()), insights=SWITCHES[name])
    work = mgd.reads(*sorted(tenants.values(), reverse=pair % 2 == 1))
    bench.load(work, seconds=0.2)
    before = {name: used(mgd, tenant) for name, tenant in tenants.items()}
    bench.load(work, seconds=1)
    costs = {}
    for name, tenant in tenants.items():
        cpu_ms, queries = used(mgd, tenant)
        costs[name] = 1000 * (cpu_ms - before[name][0]) / (queries - before[name][1])
    counted = mgd.mgctl("insights", "--tenant", tenants["Mudguard"])
    require("SEARCH items" in counted, f"the reads are not in the insights: {counted}")
    return costs


def run(bench: Bench) -> None:
    for mode, kept in ("A process per query", 1), ("Kept processes", KEPT):
        with bench.mudguard(queries_per_worker=kept) as mgd:
            pairs = [measure_pair(bench, mgd, pair) for pair in range(1 if bench.quick else PAIRS)]
        runs = {name: [pair[name] for pair in pairs] for name in SWITCHES}
        bench.report.chart(f"{mode}, CPU time for a read", "µs", runs)
        costs = [100 * (on / off - 1) for on, off in zip(*runs.values(), strict=True)]
        bench.report.target(f"{mode.lower()}, cost", Figure(mode, "%", costs), "under", 3)
