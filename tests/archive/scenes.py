"""The scenes of history.bats."""

import os
import shutil
import sqlite3
import subprocess
import time
from contextlib import closing

from client import Client, in_parallel, new_id, wait_until
from daemon import Daemon, Fault
from kit import History, commit, data, digest, image, mgctl, scratch

MIB = 1 << 20


def fill(mebibytes, value="randomblob(4000)"):
    return f"INSERT INTO t SELECT {value} FROM generate_series(1, {int(mebibytes * 256)})"


def metric(name):
    lines = Client().call("GET", "/metrics").body.decode().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"mudguard_{name}_total"))


def logged(event):
    with open(os.environ["LOG"]) as log:
        return sum(line.split()[1] == event for line in log)


def write(*statements, tenant="default"):
    """Returns the database after each, by epoch."""
    client = Client(tenant=tenant)
    return {commit(client, sql): digest(image(tenant)) for sql in statements}


def check(states, tenant="default"):
    history = History(tenant)
    assert {epoch: digest(history.at(epoch)) for epoch in states} == states


def rows_at(epoch, sql="SELECT count(*) FROM t"):
    History().at(epoch)
    with closing(sqlite3.connect(scratch("rebuilt"))) as db:
        return db.execute(sql).fetchone()[0]


def three_commits():
    with Daemon():
        return write("CREATE TABLE t(b)", "INSERT INTO t VALUES (1)", "INSERT INTO t VALUES (2)")


def busy():
    def insert():
        client = Client()
        return [commit(client, fill(0.1, "zeroblob(4000)")) for _ in range(40)]

    with Daemon():
        write("CREATE TABLE t(b)")
        epochs = sorted(sum(in_parallel(insert, insert, insert, insert), []))
        assert metric("checkpoints") >= 2
    for index in range(0, len(epochs), 7):
        assert rows_at(epochs[index]) == 25 * (index + 1)
    assert History().reach()["gaps"] == []


def small():
    with Daemon():
        write("CREATE TABLE t(b)", fill(0.5))
    before = History().reach()["bytes"]
    with Daemon():
        client = Client()
        for row in range(1, 61):
            client.rows(
                f"UPDATE t SET b = unhex('00' || substr(hex(b), 3)) WHERE rowid = {row * 2}"
            )
    assert History().reach()["bytes"] - before < 60 * 200


def idle():
    three_commits()
    before = {file: file.stat().st_mtime_ns for file in History().folder.iterdir()}
    with Daemon():
        assert Client().scalar("SELECT count(*) FROM t") == 2
    assert {file: file.stat().st_mtime_ns for file in History().folder.iterdir()} == before


def embedded():
    states = {}
    for sql in "CREATE TABLE t(b)", "INSERT INTO t VALUES (1)", "DELETE FROM t":
        mgctl("sql", data(), sql)
        states[time.time_ns() // 1000] = digest(image())
    with Daemon():
        pass
    check(states)
    assert History().reach()["bases"] == 1


def existing_tenant():
    with Daemon("--set", "archive=off"):
        *_, (epoch, state) = write("CREATE TABLE t(b)", fill(3)).items()
    assert not (data() / "archive").exists()
    with Daemon():
        wait_until(lambda: History().files("base"))
    check({epoch: state})
    assert "goes back only to" in History().refusal(epoch - 1)


def stranger():
    states = three_commits()
    with closing(sqlite3.connect(data() / "tenants/default/db.sqlite")) as db, db:
        db.execute("UPDATE t SET b = 7")
    with Daemon():
        later = write("INSERT INTO t VALUES (3)")
        wait_until(lambda: metric("archive_gaps") == 1)
    check(states | later)
    [[after, before]] = History().reach()["gaps"]
    assert after == max(states) < before < min(later)
    assert rows_at(before, "SELECT sum(b) FROM t") == 14
    assert "has a gap" in History().refusal(after + 1)
    assert logged("archive-gap") == 1


def stranger_in_wal():
    def update():
        with closing(sqlite3.connect(data() / "tenants/default/db.sqlite")) as db, db:
            db.execute("UPDATE t SET b = b + 1")

    with Daemon():
        states = write("CREATE TABLE t(b)", "INSERT INTO t VALUES (1)")
        mgctl("archive", "verify", data())
        update()
        update()
        later = write("INSERT INTO t VALUES (10)")
        mgctl("archive", "verify", data())
        assert "has a gap" in History().refusal(max(states) + 1)
        assert rows_at(min(later) - 1, "SELECT sum(b) FROM t") == 3
        update()
        mgctl("archive", "verify", data())
        assert rows_at(time.time_ns() // 1000, "SELECT sum(b) FROM t") == 15
        assert metric("archive_gaps") == 2
    check(states | later)
    assert [after for after, _ in History().reach()["gaps"]] == [max(states), max(later)]


def crash_after_stranger():
    with Daemon() as daemon:
        states = write("CREATE TABLE t(b)", "INSERT INTO t VALUES (1)")
        mgctl("archive", "verify", data())
        with closing(sqlite3.connect(data() / "tenants/default/db.sqlite")) as db, db:
            db.execute("UPDATE t SET b = 7")
        Fault("archive-before-line", "kill")
        Client().send("GET", "/admin/archive")
        daemon.await_death()
        daemon.start()
        later = write("INSERT INTO t VALUES (10)")
    check(states | later)
    assert [after for after, _ in History().reach()["gaps"]] == [max(states)]


def page_sizes():
    with Daemon():
        for size in 512, 1024, 65536:
            name = f"size-{size}"
            with closing(sqlite3.connect(scratch(name))) as db:
                db.executescript(f"PRAGMA page_size = {size}; CREATE TABLE t(b)")
            mgctl("tenant", "import", data(), name, scratch(name))
            mgctl("tenant", "vacuum", data(), name)
            states = write(fill(0.1), "DELETE FROM t WHERE rowid = 1", tenant=name)
            mgctl("archive", "verify", data(), "--tenant", name)
            check(states, name)
        assert metric("archive_gaps") == 0


def page_size():
    """As a worker could do during its checkpoint, whose change of the file is expected."""
    states = three_commits()
    path = data() / "tenants/default/db.sqlite"
    with Daemon():
        mgctl("archive", "verify", data())
        before = path.stat()
        with path.open("r+b") as file:
            file.seek(16)
            file.write((512).to_bytes(2, "big"))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        Client().call("GET", "/admin/archive")
        assert metric("archive_gaps") == 1
    check(states)


def clock_ahead():
    def total(*moment):
        name = new_id()
        mgctl("tenant", "clone", data(), "default", name, *moment)
        return Client(tenant=name).scalar("SELECT sum(b) FROM t")

    old = three_commits()
    with Daemon():
        mgctl("tenant", "restore", data(), "default", "--at", max(old), "--yes")
    # Workers are static programs, so the epoch is moved ahead by hand.
    ahead = max(old) + 30 * 86400 * 10**6
    with closing(sqlite3.connect(data() / "tenants/default/db.sqlite")) as db, db:
        with db.blobopen("sqlite_mg_state", "state", 1) as state:
            state[8:16] = ahead.to_bytes(8, "little")
    with Daemon():
        write("INSERT INTO t VALUES (10)")
        last = max(write("INSERT INTO t VALUES (100)"))
        reply = Client().call("POST", "/admin/tenants/default/rewind", {"at": "0s"})
        assert b"clock was set back" in reply.body, reply.body
        assert total("--at", max(old)) == 3
        mgctl("tenant", "restore", data(), "default", "--at", last - 1, "--yes")
        query_id = new_id()
        Client().rows("DELETE FROM t", query_id=query_id)
        assert (total("--before", query_id), total("--at", last)) == (13, 113)

    source = """#include <sys/syscall.h>
        #include <time.h>
        #include <unistd.h>
        int clock_gettime(clockid_t clock, struct timespec *now) {
            int result = syscall(SYS_clock_gettime, clock, now);
            now->tv_sec += clock == CLOCK_REALTIME ? 30 * 86400 : 0;
            return result;
        }"""
    shim = scratch("clock.so")
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-o", shim, "-xc", "-"], input=source.encode(), check=True
    )
    os.environ["ASAN_OPTIONS"] = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    os.environ["LD_PRELOAD"] = str(shim)
    with Daemon():
        del os.environ["LD_PRELOAD"]
        assert Client().call("GET", "/admin/archive").status == 200
    check(old)


def copied():
    states = three_commits()
    shutil.copytree(data(), scratch("copy"), copy_function=shutil.copy)
    os.environ["DATA"] = str(scratch("copy"))
    with Daemon():
        states |= write("INSERT INTO t VALUES (3)")
    check(states)
    assert History().reach()["bases"] == 1


def failing():
    states = three_commits()
    with Daemon() as daemon:
        write("INSERT INTO t VALUES (3)")
        mgctl("tenant", "vacuum", data(), "default")
        daemon.__exit__(None)
        folder = History().folder
        folder.rename(scratch("away"))
        folder.touch()
        daemon.start()
        [lost] = write("INSERT INTO t VALUES (4)")
        mgctl("tenant", "vacuum", data(), "default")
        assert metric("archive_failures") > 0
        folder.unlink()
        scratch("away").rename(folder)
        states |= write("INSERT INTO t VALUES (5)")
    check(states)
    assert "has a gap" in History().refusal(lost)
    assert (logged("archive-failed"), logged("archive-resumed")) == (1, 1)


def crash_before_base():
    fault = Fault("archive-before-base", "hold")
    with Daemon() as daemon:
        Client().rows("CREATE TABLE t(b)")
        state = digest(image())
        fault.wait()
        daemon.crash()
        fault.release()
        daemon.start()
        wait_until(lambda: History().files("base"))
    assert digest(History().at(time.time_ns() // 1000)) == state
    assert sorted(file.suffix for file in History().folder.iterdir()) == [".base", ".log"]


def torn():
    states = three_commits()
    segment = History().files("log")[-1]
    segment.write_bytes(segment.read_bytes() + segment.read_bytes()[128:270])
    with Daemon():
        states |= write("INSERT INTO t VALUES (3)")
    check(states)
    assert History().reach()["gaps"] == []


def damaged():
    with Daemon():
        states = write("CREATE TABLE t(b)", fill(5), fill(5), fill(5), "DELETE FROM t")
    history, last = History(), max(states)
    files = history.files("base") + history.files("log")[:-1]
    assert len(files) >= 3
    for file in files:
        sound = file.read_bytes()
        middle = len(sound) // 2
        flipped = sound[:middle] + bytes([sound[middle] ^ 1]) + sound[middle + 1 :]
        for content in flipped, sound[:middle], None:
            file.unlink() if content is None else file.write_bytes(content)
            assert file.name in history.refusal(last), (file, content is None)
            assert file.name in history.run().stderr
        file.write_bytes(sound)
    check(states)


def retention():
    with Daemon():
        old = write("CREATE TABLE t(b)", fill(1.5), "DROP TABLE t")
        mgctl("tenant", "vacuum", data(), "default")
        assert History().reach()["bytes"] > MIB
        last = write("CREATE TABLE u(b)")
        first = History().files("base")[0]
        mgctl("tenant", "set", data(), "default", "archive_retention=200ms")
        wait_until(lambda: not first.exists())
    check(last)
    assert History().reach()["bytes"] < MIB / 100
    assert "goes back only to" in History().refusal(max(old))


def compaction():
    with Daemon():
        updates = ["UPDATE t SET b = randomblob(4000)"] * 10
        states = write("CREATE TABLE t(b)", fill(3), *updates)
    history = History()
    check(states)
    assert history.reach()["gaps"] == []
    _, second = history.files("base")
    for file in history.files("base") + history.files("log"):
        if file.name < second.name:
            file.unlink()
    check({max(states): states[max(states)]})


def dropped():
    three_commits()
    history = History()
    names = [file.name for file in history.folder.iterdir()]
    with Daemon():
        mgctl("tenant", "drop", data(), "default", "--yes")
    assert not history.folder.exists()
    assert sorted(file.name for file in data().glob("trash/*/archive/*")) == sorted(names)


def full_disk():
    """On 64 MiB, of which the database and its WAL can have more than history leaves free."""
    with Daemon("--set", "min_free_space=2MiB"):
        client = Client()
        client.rows("CREATE TABLE t(b)")
        client.rows(fill(1))
        for _ in range(20):
            client.rows("UPDATE t SET b = randomblob(4000)")
        shown = client.call("GET", "/admin/tenants/default").json
        assert shown["budgets"]["disk_bytes"] - shown["size_bytes"] > 15 * MIB
        for _ in range(45):
            client.rows(fill(1))
        assert metric("archive_trimmed") > 0
        client.rows("DROP TABLE t")
        mgctl("tenant", "vacuum", data(), "default")
        wait_until(lambda: History().files("base"))
        states = write("CREATE TABLE u(b)")
    check(states)


def full_disk_remote():
    def run(sql):
        reply = Client().call("POST", "/sql", {"sql": sql})
        assert reply.status == 200 or reply.json["outcome"]["committed"] is False, reply.body
        return reply.status == 200

    with Daemon("--set", "min_free_space=2MiB", "--set", f"archive={scratch('store')}"):
        assert run("CREATE TABLE t(b)") and run(fill(1))
        assert all(run("UPDATE t SET b = randomblob(4000)") for _ in range(45))
        assert metric("archive_trimmed") > 0
        added = next(count for count in range(64) if not run(fill(1)))
        assert added > 10
        assert Client().scalar("SELECT count(*) FROM t") == 256 * (added + 1)
        assert run("DELETE FROM t WHERE rowid < 10")
