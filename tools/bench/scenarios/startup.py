"""Embedded mgctl sql, from start to exit, with no mgd running."""

import fcntl
import statistics
from pathlib import Path

from .. import programs
from ..bench import Bench
from ..programs import elapsed_ms, require

OURS = "Mudguard, mgctl sql"


def await_daemon_exit(directory: Path) -> None:
    with (directory / "mgd.lock").open("r+") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)


def run(bench: Bench) -> None:
    directory = bench.new_directory() / "data"
    mgctl = bench.build / "bin/mgctl"
    programs.run(mgctl, "sql", directory, "CREATE TABLE t (n); INSERT INTO t VALUES (42)")

    def query() -> None:
        output = programs.run(mgctl, "sql", directory, "SELECT n FROM t", "--format", "csv")
        require(output.split() == ["n", "42"], f"mgctl printed {output!r}")

    def cold_ms() -> float:
        await_daemon_exit(directory)
        return elapsed_ms(query)

    count = 3 if bench.quick else 21
    times = bench.compare(
        "One row, median", "ms", {OURS: lambda: statistics.median(cold_ms() for _ in range(count))}
    )
    await_daemon_exit(directory)
    bench.report.target("from start to exit", times[OURS], "under", 25)
