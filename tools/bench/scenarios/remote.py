"""A remote archive in a store that answers in 20 ms, and a recovery from it."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from unittest.mock import patch
from urllib.request import urlopen

from .. import data
from ..bench import Bench
from ..programs import Mix, require, started
from ..servers import mudguard, s3

DELAY_S = 0.02
SETTINGS = {"archive": "s3://bench/node"}
COUNT = "SELECT count(*) FROM events"


@contextmanager
def store() -> Iterator[int]:
    """Its port. Servers that are started meanwhile find it through their environment."""
    with started(sys.executable, "-I", s3.__file__) as process:
        assert process.stdout
        port = int(process.stdout.readline())
        with patch.dict(os.environ, s3.environment(port)):
            yield port


def requests_so_far(port: int) -> int:
    with urlopen(f"http://127.0.0.1:{port}/?delay={DELAY_S}") as reply:
        return int(reply.read())


def recovery_ms(bench: Bench, tenant: str, rows: int) -> float:
    """From the start of mgd on an empty directory to its first answer. The node before it still
    runs, and so has had no chance to shorten its log."""
    directory = bench.new_directory() / "data"
    with mudguard.serve(bench.build, directory, SETTINGS, options=["--recover"]) as mgd:
        return mgd.start_ms + mgd.time_answer(tenant, COUNT, rows)


def run(bench: Bench) -> None:
    mix = Mix(100 if bench.quick else 1000, skew=0, keys=1, writes=1)
    model, files = bench.database(data.events()), bench.new_directory()
    for name in mix.names:
        os.link(model, files / f"{name}.db")
    lone, crowd, rates, recoveries = [], [], [], []
    with store() as port, bench.mudguard(**SETTINGS) as mgd:
        mgd.mgctl("tenant import", "--dir", files)
        written = 0
        for _ in range(bench.repeats):
            before, began = requests_so_far(port), time.monotonic()
            crowd.append(bench.load(mgd.inserts(*mix.names), seconds=3 * bench.seconds))
            rates.append((requests_so_far(port) - before) / (time.monotonic() - began))
            lone.append(bench.load(mgd.inserts(mix.names[0]), clients=1))
            written += crowd[-1].count + lone[-1].count
        rows = [mgd.timed(name, COUNT)[0] for name in mix.names]
        require(sum(rows) == written, f"{written} inserts succeeded, and added {sum(rows)} rows")
        recoveries = [
            recovery_ms(bench, mix.names[-1 - i], rows[-1 - i]) for i in range(bench.repeats)
        ]

    report, many = bench.report, f"Mudguard, 16 clients on {mix.tenants:,} tenants"
    commits = bench.chart_timings(
        "A commit", {"Mudguard, 1 client": lone, many: crowd}, "median_ms"
    )
    bench.chart_timings("Commits", {many: crowd}, "rate")
    load = report.chart("Requests to the store", "/s", {many: rates})
    first = report.chart("From --recover to the first answer", "ms", {"Mudguard": recoveries})
    report.target("a commit", commits["Mudguard, 1 client"], "under", 50)
    report.target("a commit among many", commits[many], "under", 50)
    report.target("requests to the store", load[many], "under", 100)
    report.target("a recovered node's first answer", first["Mudguard"], "under", 2000)
