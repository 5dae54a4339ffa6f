"""The local archive: what it costs writes, and how fast a large tenant is cloned from the past."""

import json
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .. import data, programs
from ..bench import KEPT, Bench
from ..programs import elapsed_ms, require, wait_until
from ..servers.mudguard import Mudguard
from ..servers.process import memory_mib, serving
from .startup import await_daemon_exit
from .writes import ours

ON, OFF, CLONE = "Mudguard", "Mudguard, archive = off", "Mudguard, tenant clone"
LITESTREAM = "litestream restore"
ROWS_PER_MIB = 16_300
IDLE_TENANTS = 100
SUM = "SELECT sum(parent) FROM orders WHERE id % 1000 = 0"


def size_of(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def writes(bench: Bench) -> None:
    empty = bench.database(data.events())
    with bench.mudguard() as on, bench.mudguard(archive="off") as off:
        for mgd in on, off:
            mgd.add_tenant("kept", empty, queries_per_worker=KEPT)
        contenders = {ON: ours(bench, on, "kept"), OFF: ours(bench, off, "kept")}
        runs = bench.sample(contenders, 2 * bench.repeats - 1)
        commits = on.timed("kept", "SELECT count(*) FROM events")[0]
    rates = bench.report.chart("Inserts into one tenant, kept processes, 16 clients", "/s", runs)
    bench.report.chart(
        "History per commit", "B", {ON: [size_of(on.directory / "archive") / commits]}
    )
    bench.report.ratio("writes, against none", rates[ON], rates[OFF], "at least", 0.9)


def archive_wakeups(mgd: Mudguard) -> int:
    threads = Path(f"/proc/{mgd.pid}/task").iterdir()
    ours = [thread for thread in threads if (thread / "comm").read_text() == "archive\n"]
    require(ours, "mgd has no thread for the archive")
    return sum(int((thread / "schedstat").read_text().split()[2]) for thread in ours)


def idle(bench: Bench) -> None:
    with bench.mudguard(idle_worker_timeout="100ms") as mgd:
        names = [f"t{number}" for number in range(IDLE_TENANTS)]
        mgd.create_tenants(names)
        for name in names:
            mgd.discard(name, data.events())
        wait_until(lambda: mgd.metric("checkpoints_total") >= IDLE_TENANTS, "the last checkpoint")
        time.sleep(0.5)
        before = archive_wakeups(mgd)
        time.sleep(bench.seconds)
        runs = {ON: [float(archive_wakeups(mgd) - before)]}
    figures = bench.report.chart(
        f"The archive's threads, {IDLE_TENANTS} idle tenants", "runs", runs
    )
    bench.report.target("work for idle tenants", figures[ON], "at most", 0)


def embedded(bench: Bench) -> None:
    directory, mgctl = bench.new_directory() / "data", bench.build / "bin/mgctl"
    programs.run(mgctl, "sql", directory, data.events())

    def insert_ms() -> float:
        await_daemon_exit(directory)
        return elapsed_ms(lambda: programs.run(mgctl, "sql", directory, data.INSERT.format(1)))

    runs = bench.sample({ON: insert_ms}, 7 * bench.repeats)
    await_daemon_exit(directory)
    times = bench.report.chart("An insert through embedded mgctl sql", "ms", runs)
    bench.report.target("an embedded write", times[ON], "under", 25)


def change(round_number: int, rows: int) -> str:
    """A hundred rows, all over the table."""
    ids = f"SELECT (n * 7919 + {round_number}) * 1000 % {rows // 1000 * 1000} FROM c"
    return f"UPDATE orders SET parent = parent + 1 WHERE id IN ({data.series(100)} {ids})"


@contextmanager
def replicating(program: Path, database: Path) -> Iterator[Path]:
    replica = database.with_name("replica")
    command: list[programs.Word] = ["sh", "-c", 'exec "$@" >&2', "-", program, "replicate"]
    with serving([*command, database, f"file://{replica}"], replica.with_suffix(".log"), "init"):
        wait_until(lambda: any(replica.rglob("*.ltx")), "Litestream's first copy", 600)
        yield replica


def clone(bench: Bench) -> None:
    """Both get the same changes, and go back to the middle of them."""
    mebibytes = 16 if bench.quick else 1024
    rows, rounds = mebibytes * ROWS_PER_MIB, 100
    source = data.create(bench.new_directory() / "large.db", data.orders(rows))
    litestream, restored = bench.peer("litestream"), source.with_name("restored.db")
    with bench.mudguard() as mgd:
        mgd.add_tenant("large", source)
        wait_until(lambda: any(mgd.directory.glob("archive/*/*.base")), "the first base")
        for number in range(2 * rounds):
            mgd.discard("large", change(number, rows))
            if number + 1 == rounds:
                epoch, expected = time.time_ns() // 1000, mgd.timed("large", SUM)[0]
        if litestream:
            with replicating(litestream, source) as replica:
                script = ";".join(change(number, rows) for number in range(rounds))
                programs.run("sqlite3", "-cmd", ".timeout 60000", source, script)
        resident, peaks = memory_mib(mgd.pid, "status", "VmRSS"), []

        def ours_ms() -> float:
            Path(f"/proc/{mgd.pid}/clear_refs").write_text("5")
            took = elapsed_ms(lambda: mgd.mgctl("tenant clone", "large", "then", "--at", epoch))
            peaks.append(memory_mib(mgd.pid, "status", "VmHWM") - resident)
            require(mgd.timed("then", SUM)[0] == expected, "the clone has other rows")
            kept = json.loads(mgd.mgctl("tenant drop", "then", "--yes", "--json"))["kept"]
            shutil.rmtree((mgd.directory / kept).parent)
            return took

        def theirs_ms() -> float:
            command = [str(litestream), "restore", "-o", str(restored), f"file://{replica}"]
            took = elapsed_ms(lambda: programs.run(*command))
            require(bench.fetch(restored, SUM)["sum"] == expected, "Litestream has other rows")
            restored.unlink()
            return took

        title = f"{source.stat().st_size / 2**20:.0f} MiB, as it was {rounds} commits ago"
        times = bench.compare(
            title, "ms", {CLONE: ours_ms, LITESTREAM: theirs_ms if litestream else None}
        )
    memory = bench.report.chart("The most that mgd grew meanwhile", "MiB", {CLONE: peaks})
    bench.report.ratio("against Litestream", times[CLONE], times.get(LITESTREAM), "at most", 0.5)
    bench.report.target("memory for a clone", memory[CLONE], "under", 64)


def run(bench: Bench) -> None:
    writes(bench)
    idle(bench)
    embedded(bench)
    clone(bench)
