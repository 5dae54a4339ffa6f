"""Backfills: ten million rows in batches, beside a steady writer."""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from threading import Event

from .. import data
from ..bench import Bench
from ..programs import Word, output_of, require, started
from ..servers.mudguard import Mudguard
from ..servers.process import memory_mib

WRITES_PER_S = 100
WRITERS = 5  # connections, which take turns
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

    def write(self, start: float, ended: Event, number: int) -> list[float]:
        """One client's waits. Each counts from when its write was due, so no stall is hidden."""
        waits_ms: list[float] = []
        due = start + number / WRITES_PER_S
        with self.mgd.connect() as connection:
            while not (ended.wait(max(0, due - time.perf_counter())) and waits_ms):
                self.mgd.send(connection, self.name, "INSERT INTO visits VALUES (unixepoch())")
                self.mgd.receive(connection).read()
                waits_ms.append(max(0, time.perf_counter() - due) * 1000)
                due += WRITERS / WRITES_PER_S
        return waits_ms

    def migrate(self, sql: str) -> Run:
        self.runs += 1
        (self.files / f"{self.runs}_add.sql").write_text(sql)
        command: list[Word] = [self.mgd.build / "bin/mgctl", "migrate", "up", self.mgd.directory]
        mib, start, ended = 0.0, time.perf_counter(), Event()
        with ThreadPoolExecutor(WRITERS) as pool:
            waits = pool.map(partial(self.write, start, ended), range(WRITERS))
            try:
                with started(*command, self.files, "--tenant", self.name, "--json") as process:
                    while process.poll() is None:
                        mib = max(mib, self.worker_mib())
                        time.sleep(0.01)
                    seconds = time.perf_counter() - start
                    output_of(process)
            finally:
                ended.set()
        p99_ms = statistics.quantiles(chain.from_iterable(waits), n=100, method="inclusive")[-1]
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
            }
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
