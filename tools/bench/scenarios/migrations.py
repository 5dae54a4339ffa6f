"""Migrations: three small files on many tenants, beside a shell loop."""

import json
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .. import data, programs
from ..bench import Bench
from ..programs import elapsed_ms, output_of, require, started
from ..servers.mudguard import Mudguard, serve

ROWS = 100
FIRST_FILE = "0_items.sql"
FILES = [
    "CREATE TABLE invoices{n}(id INTEGER PRIMARY KEY, item INTEGER, cents INTEGER NOT NULL);",
    "CREATE INDEX invoices{n}_item ON invoices{n}(item);",
    "ALTER TABLE items ADD COLUMN note{n} TEXT;",
]
LOOP = 'for db in "$1"/*.db; do sqlite3 -bail "$db" <"$2" || exit; done'
ALONE, BESIDE = "Mudguard, alone", "Mudguard, beside a migration"


def plant_tenants(bench: Bench, names: list[str]) -> Path:
    """A data directory with copies of one baselined tenant, which mgd adopts when it starts."""
    files, model = bench.new_directory(), bench.new_directory() / "model.db"
    (files / FIRST_FILE).write_text(data.items(ROWS))
    with bench.mudguard() as mgd:
        mgd.add_tenant("quiet", bench.database(data.items()))
        mgd.add_tenant("model", bench.database(data.items(ROWS)))
        mgd.mgctl("migrate baseline", files, "--tenant", "model", "--to", 0)
        mgd.mgctl("tenant backup", "model", model)
    data.create(model, "")  # back to WAL mode
    for name in names:
        (folder := mgd.directory / "tenants" / name).mkdir()
        shutil.copy(model, folder / "db.sqlite")
    return mgd.directory


class Fleet:
    """Tenants with one prefix. Each run gives them three new files."""

    def __init__(self, bench: Bench, mgd: Mudguard, prefix: str, count: int) -> None:
        self.mgd, self.count, self.rounds = mgd, count, 0
        self.directory = bench.new_directory()
        self.choice: list[programs.Word] = [self.directory, "--tenant", f"{prefix}*", "--json"]
        (self.directory / FIRST_FILE).write_text(data.items(ROWS))

    def next_command(self) -> list[programs.Word]:
        self.rounds += 1
        for i, text in enumerate(FILES):
            (self.directory / f"{self.rounds}.{i}_step.sql").write_text(text.format(n=self.rounds))
        return [self.mgd.build / "bin/mgctl", "migrate", "up", self.mgd.directory, *self.choice]

    def migrate_s(self) -> float:
        command, start = self.next_command(), time.perf_counter()
        report = programs.run(*command)
        seconds = time.perf_counter() - start
        applied = sum(tenant["applied"] for tenant in json.loads(report)["tenants"])
        require(applied == len(FILES) * self.count, f"{applied} files were applied")
        return seconds


class Loop:
    """The same work and durability: each file is one synced commit, with its ledger row."""

    def __init__(self, bench: Bench, count: int) -> None:
        self.files = bench.copies(data.items(ROWS) + "CREATE TABLE ledger(version TEXT);", count)
        self.script, self.rounds = bench.new_directory() / "script.sql", 0

    def migrate_s(self) -> float:
        self.rounds += 1
        commits = "".join(
            f"BEGIN; {text.format(n=self.rounds)} "
            f"INSERT INTO ledger VALUES ('{self.rounds}.{i}'); COMMIT;\n"
            for i, text in enumerate(FILES)
        )
        self.script.write_text(f"PRAGMA synchronous = FULL;\n{commits}")
        return (
            elapsed_ms(lambda: programs.run("sh", "-c", LOOP, "sh", self.files, self.script)) / 1000
        )


def rate_beside(bench: Bench, fleet: Fleet) -> float:
    """The quiet tenant's reads, while one run follows another."""
    with ThreadPoolExecutor(1) as pool:
        load = pool.submit(bench.load, fleet.mgd.reads("quiet"))
        while not load.done():
            with (
                (fleet.directory.with_suffix(".json")).open("w") as report,
                started(*fleet.next_command(), stdout=report) as process,
            ):
                while process.poll() is None and not load.done():
                    time.sleep(0.005)
                if process.poll() is not None:
                    output_of(process)
        return load.result().rate


def run(bench: Bench) -> None:
    count = 50 if bench.quick else 1000
    sizes = {"few": count // 10, "many": count}
    few, many = (f"Mudguard, {size:,} tenants" for size in sizes.values())
    shell = f"A shell loop over sqlite3, {count:,} databases"
    names = [f"{prefix}{i}" for prefix, size in sizes.items() for i in range(size)]
    directory, loop = plant_tenants(bench, names), Loop(bench, count)
    programs.run("sync", "--file-system", directory)  # or the first run would pay for the copies
    with serve(bench.build, directory, {}) as mgd:
        small, large = (Fleet(bench, mgd, prefix, size) for prefix, size in sizes.items())
        times = bench.compare(
            "Three small files",
            "s",
            {few: small.migrate_s, many: large.migrate_s, shell: loop.migrate_s},
        )
        rates = bench.compare(
            "Another tenant's point reads, 16 clients",
            "/s",
            {
                ALONE: lambda: bench.load(mgd.reads("quiet")).rate,
                BESIDE: lambda: rate_beside(bench, large),
            },
        )
    ratio = bench.report.ratio
    ratio("time for ten times the tenants", times[many], times[few], "at most", 11)
    ratio("throughput kept beside a migration", rates[BESIDE], rates[ALONE], "at least", 0.5)
