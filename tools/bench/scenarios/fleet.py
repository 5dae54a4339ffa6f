"""One question to many tenants, beside a shell loop."""

import json
import subprocess
from functools import partial

from .. import data, programs
from ..bench import Bench
from ..programs import elapsed_ms, require, wait_until
from ..servers.mudguard import Mudguard, serve
from .migrations import ROWS, plant_tenants

SUM = "SELECT sum(v) AS v FROM items"
OF_ONE_TENANT = sum(range(ROWS)) + ROWS * (data.FIRST_KEY + data.VALUE_OFFSET)
LOOP = 'for db in "$1"/*.db; do sqlite3 -bail "$db" "$2" || exit; done'


def mudguard_ms(mgd: Mudguard, count: int) -> float:
    def ask() -> None:
        then = "SELECT sum(v) AS v FROM results"
        answer = json.loads(mgd.mgctl("sql", "--tenant", "t*", SUM, "--then", then, "--json"))
        require(answer == [{"v": count * OF_ONE_TENANT}], f"the total was {answer}")

    wait_until(lambda: len(mgd.children()) == 1, "the tenants to lose their workers")
    return elapsed_ms(ask)


def peak_mib(bench: Bench, mgd: Mudguard, glob: str) -> float:
    command = [
        "/usr/bin/time",
        "-f",
        "%M",
        str(bench.build / "bin/mgctl"),
        "sql",
        str(mgd.directory),
    ]
    command += ["--tenant", glob, "--format", "csv", "SELECT * FROM items a, items b LIMIT 2000"]
    done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=False)
    require(done.returncode == 0, f"mgctl failed: {done.stderr!r}")
    return int(done.stderr.split()[-1]) / 1024


def run(bench: Bench) -> None:
    count = 100 if bench.quick else 1000
    directory = plant_tenants(bench, [f"t{i}" for i in range(count)])
    files = bench.copies(data.items(ROWS), count)
    programs.run("sync", "--file-system", directory)

    def loop() -> None:
        total = sum(map(int, programs.run("sh", "-c", LOOP, "sh", files, SUM).split()))
        require(total == count * OF_ONE_TENANT, f"the shell loop's total was {total}")

    ours, shell = f"Mudguard, {count:,} tenants", f"A shell loop over sqlite3, {count:,} databases"
    few, many = (f"Mudguard, {n * 2000:,} rows" for n in (count // 10, count))
    with serve(bench.build, directory, {"idle_template_timeout": "5s"}) as mgd:
        mudguard_ms(mgd, count)  # a tenant's first query under a new SQLite checks its indexes
        contenders = {ours: partial(mudguard_ms, mgd, count), shell: partial(elapsed_ms, loop)}
        times = bench.compare("A sum", "ms", contenders)
        globs = {few: "t*7", many: "t*"}
        peaks = bench.report.chart(
            "mgctl's peak memory",
            "MiB",
            {name: [peak_mib(bench, mgd, glob)] for name, glob in globs.items()},
        )
    bench.report.ratio("speed against the shell loop", times[shell], times[ours], "at least", 3)
    bench.report.ratio("memory for ten times the rows", peaks[many], peaks[few], "at most", 1.5)
