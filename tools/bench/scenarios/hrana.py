"""Hrana: what a point query costs the server, and a large cursor's memory."""

import json
import os
import time
from collections.abc import Callable
from itertools import islice
from pathlib import Path

from .. import data
from ..bench import KEPT, Bench
from ..programs import Workload, require
from ..servers.mudguard import Mudguard
from ..servers.process import memory_mib
from .memory import flat

SETTLE_S = 0.2  # for the last workers to exit
MORE = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c) SELECT zeroblob(999) FROM c"


def cpu_seconds(mgd: Mudguard) -> float:
    """Of mgd, its workers, and those that have exited."""
    ticks = 0
    for pid in [mgd.pid, *mgd.children()]:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        ticks += sum(map(int, fields[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def cost(bench: Bench, mgd: Mudguard, work: Workload) -> Callable[[], float]:
    def measure() -> float:
        before = cpu_seconds(mgd)
        count = bench.load(work).count
        time.sleep(SETTLE_S)
        return (cpu_seconds(mgd) - before) * 1000 / count

    return measure


def point_queries(bench: Bench, title: str, reuse: int) -> None:
    statement = {
        "sql": data.READ.format("?"),
        "args": [{"type": "integer", "value": data.KEY_MARK}],
    }
    body = json.dumps({"requests": [{"type": "execute", "stmt": statement}, {"type": "close"}]})
    with bench.mudguard() as mgd:
        mgd.add_tenant("shop", bench.database(data.items()), queries_per_worker=reuse)
        pipelines = mgd.posts(["shop"], "/v2/pipeline", body, f'"value":"{data.VALUE_MARK}"')
        time.sleep(SETTLE_S)
        costs = bench.compare(
            f"The server's CPU for a point query, {title}",
            "ms",
            {
                "Mudguard, /sql": cost(bench, mgd, mgd.reads("shop")),
                "Mudguard, Hrana": cost(bench, mgd, pipelines),
            },
        )
    ours, plain = costs["Mudguard, Hrana"], costs["Mudguard, /sql"]
    bench.report.ratio(f"{title}, cost against /sql", ours, plain, "at most", 1.1)


def cursors(bench: Bench) -> None:
    """An endless second step keeps the worker waiting, so that its peak can be read."""
    daemon, worker = {}, {}
    with bench.mudguard(max_output_size="1GiB", max_output_rows=2 * bench.large_rows) as mgd:
        for rows in (bench.large_rows // 10, bench.large_rows):
            sql = f"{data.series(rows)} SELECT n, n / 8.0, printf('%0100d', n) FROM c"
            steps = [{"stmt": {"sql": sql}}, {"stmt": {"sql": MORE}}]
            with mgd.connect() as connection:
                body = json.dumps({"batch": {"steps": steps}}).encode()
                connection.request("POST", "/v3/cursor", body, mgd.headers)
                lines = iter(mgd.receive(connection))
                received = sum(
                    line.startswith(b'{"type":"row"') for line in islice(lines, rows + 2)
                )
                require(received == rows, "the cursor lacks rows")
                daemon[f"mgd, {rows:,} rows"] = memory_mib(mgd.pid, "status", "VmHWM")
                (query,) = mgd.call("GET", "/queries")
                worker[f"Mudguard's worker, {rows:,} rows"] = memory_mib(
                    query["pid"], "status", "VmHWM"
                )
                mgd.call("POST", f"/queries/{query['query_id']}/cancel")
    flat(bench, "mgd's peak with a cursor", daemon)
    flat(bench, "the worker's peak with a cursor", worker)


def run(bench: Bench) -> None:
    point_queries(bench, "a process per query", 1)
    point_queries(bench, "kept workers", KEPT)
    cursors(bench)
