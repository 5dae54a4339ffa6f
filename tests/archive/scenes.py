"""The scenes of history.bats."""

import os
import shutil
import sqlite3
import time
from contextlib import closing

from client import Client, in_parallel, wait_until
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
        mgctl("tenant", "set", data(), "default", "archive_retention=200ms")
        first = History().files("base")[0]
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
