"""Large and unusual inputs, beside the sqlite3 shell, and how the time grows with them."""

import itertools
import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

from .. import data, programs
from ..bench import Bench
from ..programs import Word, elapsed_ms, require
from ..servers.mudguard import Mudguard

Pair = tuple[Callable[[], object], Callable[[], object]]  # our way, and the shell's
SHELL = ["sqlite3", "-init", "/dev/null", "-bail"]
# A copy of each file in a folder, after any other commands.
LOOP = (
    'cd "$1" && to=$2 && shift 2 && for db in *.db; do "$@" "$db" ".backup $to/$db" || exit; done'
)
SMALL = data.items(100)


class Jobs:
    """Each method sets up a job of a given size. Both ways of doing it check their answer."""

    def __init__(self, bench: Bench, mgd: Mudguard) -> None:
        self.bench, self.mgd = bench, mgd
        self.names = (f"t{i}" for i in itertools.count())

    def output(self, form: str, script: str, table: str, mark: str, count: int) -> Pair:
        path, tenant, sql = self.bench.database(script), next(self.names), f"SELECT * FROM {table}"
        self.mgd.add_tenant(tenant, path)

        def check(text: str) -> None:
            require(text.count(mark) == count, f"the {form} output lacks values")

        return (
            lambda: check(self.mgd.mgctl("sql", sql, "--tenant", tenant, "--format", form)),
            lambda: check(programs.run(*SHELL, f"-{form}", path, sql)),
        )

    def rows(self, form: str, count: int) -> Pair:
        return self.output(form, data.orders(count), "orders", "@example.com", count)

    def columns(self, count: int) -> Pair:
        rows, values = 100, ", ".join(f"'value' AS c{i}" for i in range(count))
        script = f"CREATE TABLE wide AS {data.series(rows)} SELECT {values} FROM c;"
        return self.output("csv", script, "wide", "value", rows * count)

    def blob(self, size: int) -> Pair:
        def check(text: str) -> None:
            require(text.count("00") == size, "the blob has the wrong size")

        return (
            lambda: check(self.mgd.mgctl("sql", f"SELECT zeroblob({size}) AS b")),
            lambda: check(programs.run(*SHELL, ":memory:", f"SELECT hex(zeroblob({size}))")),
        )

    def dump(self, count: int) -> Pair:
        script = self.bench.new_directory() / "dump.sql"
        text = programs.run(*SHELL, self.bench.database(data.orders(count)), ".dump")
        script.write_text(f"{text}SELECT count(*) FROM orders;")
        tenants = list(itertools.islice(self.names, self.bench.repeats))
        self.mgd.create_tenants(tenants)

        def check(text: str) -> None:
            require(text.split()[-1] == str(count), "rows of the dump are missing")

        return (
            lambda: check(self.mgd.mgctl("sql", "-f", script, "--tenant", tenants.pop())),
            lambda: check(
                programs.run(*SHELL, self.bench.new_directory() / "new.db", f".read {script}")
            ),
        )

    def parameters(self, count: int) -> Pair:
        """The shell plans the same text, and binds nothing."""
        values = {f"p{i}": i for i in range(count)}
        sql = f"SELECT {count - 1} IN ({', '.join(f':{name}' for name in values)}) AS found"

        def ours() -> None:
            with self.mgd.connect() as connection:
                self.mgd.send(connection, "default", sql, params=values)
                require(json.load(self.mgd.receive(connection)) == [{"found": 1}], "no match")

        return ours, lambda: programs.run(*SHELL, ":memory:", sql)

    def loop(self, files: Path, *options: Word) -> None:
        programs.run("sh", "-c", LOOP, "sh", files, self.bench.new_directory(), *SHELL, *options)

    def bulk(self, count: int, command: str, *arguments: Word) -> None:
        done = json.loads(self.mgd.mgctl(command, *arguments, "--json"))["done"]
        require(done == count, f"{command} did {done} tenants of {count}")

    def imports(self, count: int) -> Pair:
        folders = [self.bench.copies(SMALL, count) for _ in range(self.bench.repeats)]
        files = folders[0]
        return (
            lambda: self.bulk(count, "tenant import", "--dir", folders.pop()),
            lambda: self.loop(files, "-cmd", "PRAGMA integrity_check"),
        )

    def backups(self, count: int) -> Pair:
        """The server must have no tenant but its default one."""
        files = self.bench.copies(SMALL, count)
        self.bulk(count, "tenant import", "--dir", files)
        return (
            lambda: self.bulk(count + 1, "tenant backup", "--all", self.bench.new_directory()),
            lambda: self.loop(files),
        )


JOBS: dict[str, tuple[int, Callable[[Jobs, int], Pair]]] = {
    "rows as CSV": (100_000, lambda jobs, count: jobs.rows("csv", count)),
    "rows as a table": (100_000, lambda jobs, count: jobs.rows("table", count)),
    "columns": (2000, Jobs.columns),
    "bytes of a blob": (8_000_000, Jobs.blob),
    "rows of a dump": (100_000, Jobs.dump),
    "named parameters": (5000, Jobs.parameters),
    "tenants imported": (100, Jobs.imports),
    "tenants backed up": (100, Jobs.backups),
}


def run(bench: Bench) -> None:
    for what, (full, set_up) in JOBS.items():
        size = full // 10 if bench.quick else full
        with bench.mudguard() as first, bench.mudguard() as second:
            tenth, _ = set_up(Jobs(bench, first), size // 10)
            ways = (tenth, *set_up(Jobs(bench, second), size))
            names = ("Mudguard, a tenth as many", "Mudguard", "sqlite3")
            small, ours, shell = bench.compare(
                f"{size:,} {what}",
                "ms",
                {name: partial(elapsed_ms, way) for name, way in zip(names, ways, strict=True)},
            ).values()
        bench.report.ratio(f"{what}, time against sqlite3's", ours, shell, "at most", 2)
        bench.report.ratio(f"{what}, time for ten times as many", ours, small, "at most", 11)
