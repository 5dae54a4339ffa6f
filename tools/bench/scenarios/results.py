"""Large results: five-column rows, until the client has the last byte."""

import json
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

from .. import data, programs
from ..bench import Bench
from ..programs import elapsed_ms, require
from ..servers.mudguard import Mudguard

SELECT = "SELECT * FROM orders"
FORMATS = ["json", "typed", "arrow", "arrow-stream"]
FETCH, SHELL = "SQLite, stepping and fetching", "sqlite3 -json"
# How far two bodies of one result may differ: by the timing of a stream's batches.
SLACK_BYTES = 65536


def download(mgd: Mudguard, form: str, expected_sum: float, rows: int) -> Callable[[], float]:
    """Checks one whole body. The timed ones are dropped as they come, and must be as long."""
    with mgd.connect() as connection:
        mgd.send(connection, "orders", SELECT, format=form)
        body = mgd.receive(connection).read()
    require(body.count(b"@example.com") == rows, f"the {form} result lacks rows")
    if form in ("json", "typed"):
        table = json.loads(body)["rows"] if form == "typed" else json.loads(body)
        first, second = (0, 1) if form == "typed" else ("id", "parent")
        total = sum(row[first] + row[second] for row in table)
        require(total == expected_sum, f"the {form} result has wrong values")
    size = len(body)

    def timed() -> None:
        received = mgd.discard("orders", SELECT, format=form)
        require(abs(received - size) < SLACK_BYTES, f"a {form} result has the wrong size")

    return partial(elapsed_ms, timed)


def shell_ms(path: Path) -> float:
    command = ["sqlite3", "-init", "/dev/null", "-json", str(path), SELECT]
    return elapsed_ms(lambda: programs.run(*command, stdout=subprocess.DEVNULL))


def run(bench: Bench) -> None:
    rows = bench.large_rows
    path = bench.database(data.orders(rows))
    expected_sum = bench.fetch(path, SELECT)["sum"]
    with bench.mudguard(max_output_size="1GiB") as mgd:
        mgd.add_tenant("orders", path)
        times = bench.compare(
            f"{rows:,} rows",
            "ms",
            {
                FETCH: lambda: bench.fetch(path, SELECT)["ms"],
                SHELL: lambda: shell_ms(path),
                **{
                    f"Mudguard, {form}": download(mgd, form, expected_sum, rows) for form in FORMATS
                },
            },
        )
    for form in FORMATS:
        ours = times[f"Mudguard, {form}"]
        bench.report.ratio(f"{form}, time against SQLite's", ours, times[FETCH], "at most", 2)
        bench.report.ratio(f"{form}, time against {SHELL}", ours, times[SHELL], "at most", 0.5)
