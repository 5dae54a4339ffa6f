"""What insights and usage cost a point read.

A few percent is less than the drift between runs, so these are short and many, and each is held
against its neighbour. Usage has no switch: without insights a query still adds up its rows.
"""

from functools import partial

from .. import data
from ..bench import KEPT, Bench
from ..programs import Workload, require
from ..report import Figure

PAIRS = 100
SECONDS = 0.1


def run(bench: Bench) -> None:
    def rate(work: Workload) -> float:
        return bench.load(work, seconds=SECONDS).rate

    for mode, kept in ("A process per query", 1), ("Kept processes", KEPT):
        with bench.mudguard(queries_per_worker=kept) as mgd:
            for switch in "on", "off":
                mgd.add_tenant(switch, bench.database(data.items()), insights=switch)
            contenders = {
                "Mudguard": partial(rate, mgd.reads("on")),
                "Mudguard, insights = off": partial(rate, mgd.reads("off")),
            }
            runs: dict[str, list[float]] = {name: [] for name in contenders}
            for pair in range(2 if bench.quick else PAIRS):
                for name in sorted(contenders, reverse=pair % 2 == 1):
                    runs[name].append(contenders[name]())
            counted = mgd.mgctl("insights", "--tenant", "on")
        require("SEARCH items" in counted, f"the reads are not in the insights: {counted}")
        bench.report.chart(f"{mode}, 16 clients", "/s", runs)
        costs = [100 * (off / on - 1) for on, off in zip(*runs.values(), strict=True)]
        bench.report.target(f"{mode.lower()}, cost", Figure(mode, "%", costs), "under", 3)
