"""What a scenario is given: the servers, the measuring programs, and repeated runs."""

import json
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from pathlib import Path
from typing import TypeVar

from . import data
from .programs import Mix, Timing, Word, Workload, output_of, run, started
from .report import Figure, Report
from .servers import datasette, mudguard, pgbouncer, postgres
from .servers.postgres import Postgres

T = TypeVar("T")
CLIENTS = 16
KEPT = 1_000_000  # queries_per_worker, for workers that stay
FLOOR = "Floor: fork, open, read, exit"
PEER_NAMES = {
    "postgres": "PostgreSQL",
    "pgbouncer": "PgBouncer",
    "datasette": "Datasette",
    "litestream": "Litestream",
}


class Bench:
    def __init__(self, build: Path, peers: Path, directory: Path, report: Report) -> None:
        self.build, self.directory, self.report = build, directory, report
        self.peers, self.quick = peers, report.quick
        self.cores = len(os.sched_getaffinity(0))
        self.repeats = 1 if self.quick else 3
        self.seconds = 1 if self.quick else 2  # of one run; pgbench takes only whole ones
        self.large_rows = 100_000 if self.quick else 1_000_000
        self._files: dict[str, Path] = {}
        self._peers: dict[str, Path] = {}
        self._launcher: list[Word] = []
        directory.chmod(0o711)  # PostgreSQL may run as another user
        for peer, name in PEER_NAMES.items():
            if (program := peers / peer / "bin" / peer).exists():
                self._peers[peer] = peers / peer
                ask = "version" if peer == "litestream" else "--version"
                report.machine[name] = run(program, ask).split("\n")[0].split()[-1]
            else:
                print(f"{name} is not installed. Going on without it.")

    def new_directory(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.directory))

    def database(self, script: str) -> Path:
        """A SQLite file made by this script. It is shared, so it must stay as it is."""
        if script not in self._files:
            self._files[script] = data.create(self.new_directory() / "bench.db", script)
        return self._files[script]

    def copies(self, script: str, count: int) -> Path:
        """A folder of such files, named as no others are."""
        directory = self.new_directory()
        for i in range(count):
            shutil.copy(self.database(script), directory / f"{directory.name}-{i}.db")
        return directory

    def add_fleet(self, mgd: mudguard.Mudguard, mix: Mix) -> None:
        """The mix's tenants, each with an application's schema."""
        model, files = self.database(data.wide(mix.keys) + data.events()), self.new_directory()
        for name in mix.names:
            os.link(model, files / f"{name}.db")
        mgd.mgctl("tenant import", "--dir", files)

    @contextmanager
    def slow_disk(self, milliseconds: int) -> Iterator[None]:
        """For the servers that start within the block, each sync takes that much longer."""
        program = shutil.copy(self.native("slow"), self.directory)  # where any user can run it
        self._launcher = [program, milliseconds * 1000]
        try:
            yield
        finally:
            self._launcher = []

    def mudguard(self, **settings: Word) -> AbstractContextManager[mudguard.Mudguard]:
        """A new server with an empty default tenant."""
        return mudguard.serve(self.build, self.new_directory() / "data", settings, self._launcher)

    def postgres(self, **settings: Word) -> AbstractContextManager[postgres.Postgres | None]:
        if "postgres" not in self._peers:
            return nullcontext()
        prefix, directory = self._peers["postgres"], self.new_directory()
        return postgres.serve(prefix, directory, self.cores, settings, self._launcher)

    def pgbouncer(
        self, pg: Postgres, backends: int
    ) -> AbstractContextManager[dict[str, str] | None]:
        if "pgbouncer" not in self._peers:
            return nullcontext()
        program = self._peers["pgbouncer"] / "bin/pgbouncer"
        return pgbouncer.serve(program, self.new_directory(), pg, backends)

    def datasette(self, database: Path) -> AbstractContextManager[Workload | None]:
        if "datasette" not in self._peers:
            return nullcontext()
        return datasette.serve(self._peers["datasette"], database, self.new_directory())

    def peer(self, name: str) -> Path | None:
        """Its program, if it is installed."""
        return self._peers[name] / "bin" / name if name in self._peers else None

    def native(self, name: str) -> Path:
        return self.build / "libexec/bench" / name

    def _load_command(self, work: Workload, clients: int, seconds: float) -> list[Word]:
        command: list[Word] = [self.native("load"), *work.options]
        return [*command, work.port, clients, seconds, work.answer, *work.requests]

    def load(self, work: Workload, clients: int = CLIENTS, seconds: float = 0) -> Timing:
        return Timing.parse(run(*self._load_command(work, clients, seconds or self.seconds)))

    def pgload(self, environment: Mapping[str, str], mix: Mix, database: str, *sql: str) -> Timing:
        """The SQL is a read and a write."""
        command: list[Word] = [self.native("pgload"), CLIENTS, self.seconds, str(mix), database]
        return Timing.parse(run(*command, *sql, env=environment))

    @contextmanager
    def background_load(self, work: Workload) -> Iterator[None]:
        with started(*self._load_command(work, CLIENTS, 600)) as process:
            yield
            process.terminate()
            output_of(process)

    def fork_floor(self) -> float:
        """The rate of bare loops of fork, open, read and exit, one on each core."""
        path = self.database(data.items())
        command: list[Word] = [self.native("floor"), "fork", path, self.seconds]
        # An open connection saves each child from rebuilding the WAL index.
        with closing(sqlite3.connect(path)) as holder, ExitStack() as stack:
            holder.execute("SELECT count(*) FROM items").fetchall()
            loops = [stack.enter_context(started(*command)) for _ in range(self.cores)]
            rates = [Timing.parse(output_of(loop)).rate for loop in loops]
        return sum(rates)

    def fetch(self, database: Path, sql: str) -> dict[str, float]:
        """Plain SQLite's time for a query ("ms"), its "rows", and the "sum" of its integers."""
        return dict(json.loads(run(self.native("floor"), "fetch", database, sql)))

    def sample(
        self, contenders: Mapping[str, Callable[[], T] | None], repeats: int | None = None
    ) -> dict[str, list[T]]:
        """Runs the contenders in turn, so that drift hits them alike. None is an absent peer."""
        present = {name: measure for name, measure in contenders.items() if measure}
        runs: dict[str, list[T]] = {name: [] for name in present}
        for _ in range(repeats or self.repeats):
            for name, measure in present.items():
                runs[name].append(measure())
        return runs

    def compare(
        self, title: str, unit: str, contenders: Mapping[str, Callable[[], float] | None]
    ) -> dict[str, Figure]:
        """Samples the contenders and charts them. Ours have names that start with Mudguard."""
        return self.report.chart(title, unit, self.sample(contenders))

    def chart_timings(
        self, title: str, runs: Mapping[str, list[Timing]], member: str
    ) -> dict[str, Figure]:
        values = {name: [getattr(timing, member) for timing in runs[name]] for name in runs}
        return self.report.chart(title, "/s" if member == "rate" else "ms", values)
