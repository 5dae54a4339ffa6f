"""Backfills: ten million rows in batches, beside a steady writer."""

import statistics
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from .. import data
from ..bench import Bench
from ..programs import Word, output_of, require, started
from ..servers.mudguard import Mudguard
from ..servers.process import memory_mib

WRITES_PER_S = 100
UPDATE = "UPDATE orders SET total = total + net"
BATCHED = f"-- mg:batch orders\n{UPDATE} WHERE rowid BETWEEN :first AND :last;"


@dataclass
class Run:
    seconds: float
    p99_ms: float
    mib: float


class Tenant:
    """Each run gives it one more file, which changes every row."""

    def __init__(self, bench: Bench, mgd: Mudguard, rows: int) -> None:
        self.mgd, self.rows, self.name, self.runs = mgd, rows, f"rows{rows}", 0
        self.files: Path = bench.new_directory()
        mgd.create_tenants([self.name])
        (self.files / "0_orders.sql").write_text(
            f"""CREATE TABLE orders(id INTEGER PRIMARY KEY, net INTEGER, total INTEGER);
            CREATE TABLE visits(at INTEGER);
            {data.series(rows)} INSERT INTO orders SELECT n, 2, 2 FROM c;"""
        )
        mgd.mgctl("migrate up", self.files, "--tenant", self.name)

    def worker_mib(self) -> float:
        peaks = [0.0]
        for pid in self.mgd.children():
            with suppress(OSError, LookupError, TypeError):  # it has just exited
                peaks.append(memory_mib(pid, "status", "VmHWM"))
        return max(peaks)

    def migrate(self, sql: str) -> Run:
        """A write's wait counts from when it was due, so a stall delays all that it holds up."""
        self.runs += 1
        (self.files / f"{self.runs}_add.sql").write_text(sql)
        command: list[Word] = [self.mgd.build / "bin/mgctl", "migrate", "up", self.mgd.directory]
        waits_ms: list[float] = []
        mib, start = 0.0, time.perf_counter()
        with (
            self.mgd.connect() as connection,
            started(*command, self.files, "--tenant", self.name, "--json") as process,
        ):
            while process.poll() is None:
                due = start + len(waits_ms) / WRITES_PER_S
                time.sleep(max(0, due - time.perf_counter()))
                self.mgd.send(connection, self.name, "INSERT INTO visits VALUES (unixepoch())")
                self.mgd.receive(connection).read()
                waits_ms.append((time.perf_counter() - due) * 1000)
                if len(waits_ms) % 10 == 5:
                    mib = max(mib, self.worker_mib())
            seconds = time.perf_counter() - start
            output_of(process)
        p99_ms = statistics.quantiles([0, *waits_ms], n=100, method="inclusive")[-1]
        return Run(seconds, p99_ms, mib)

    def check(self) -> None:
        sql = f"SELECT count(*) FROM orders WHERE total = {2 + 2 * self.runs}"
        done, _ = self.mgd.timed(self.name, sql)
        require(done == self.rows, f"{done} of {self.rows} rows were changed once by each run")


def run(bench: Bench) -> None:
    rows = 10 * bench.large_rows
    few, many = (f"Mudguard, {count:,} rows in batches" for count in (rows // 10, rows))
    single = f"Mudguard, {rows:,} rows in one statement"
    with bench.mudguard() as mgd:
        small, large = Tenant(bench, mgd, rows // 10), Tenant(bench, mgd, rows)
        runs = bench.sample(
            {
                few: partial(small.migrate, BATCHED),
                many: partial(large.migrate, BATCHED),
                single: partial(large.migrate, UPDATE),
            },
            min(bench.repeats, 2),
        )
        small.check()
        large.check()
    times, waits, peaks = (
        bench.report.chart(
            title, unit, {name: [getattr(one, member) for one in runs[name]] for name in names}
        )
        for title, unit, member, names in [
            ("The whole change", "s", "seconds", [few, many, single]),
            (f"p99 of {WRITES_PER_S} other writes a second", "ms", "p99_ms", [many, single]),
            ("The largest worker's peak memory", "MiB", "mib", [few, many]),
        ]
    )
    bench.report.target("the writer's p99", waits[many], "at most", 50)
    bench.report.ratio("time against one statement", times[many], times[single], "at most", 1.5)
    bench.report.ratio("time for ten times the rows", times[many], times[few], "at most", 11)
    bench.report.ratio("memory for ten times the rows", peaks[many], peaks[few], "at most", 11)
