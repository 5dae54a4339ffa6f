"""After random writes, schema changes, vacuums, restores and kills, the history has every state."""

import http.client
import random
import sqlite3
from contextlib import closing, suppress

from client import Client, new_id, open_file
from daemon import Daemon, Fault
from kit import History, data, digest, image, mgctl, scratch

STEPS = 70
ROWS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {})"


def contents(tenant):
    """The schema and every row, with its rowid."""
    with open_file(tenant) as db:
        schema = db.execute(
            "SELECT name, sql FROM sqlite_schema WHERE name GLOB '[ti]?'"
        ).fetchall()
        tables = [name for name, _ in schema if name[0] == "t"]
        rows = [db.execute(f"SELECT * FROM {name}").fetchall() for name in tables]
    return hash((*schema, *map(tuple, rows)))


class Run:
    def __init__(self, seed, daemon):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.daemon = daemon
        self.states, self.contents = {}, {}  # by epoch
        self.backups = []
        self.client = Client(tenant="t")

    def statement(self):
        number = self.random.randrange
        table, some = f"t{number(3)}", f"id % {number(2, 9)} = {number(2)}"
        rows, size = self.pick([(1, 10), (3, 100), (40, 300), (200, 30), (12, 9000), (60, 9000)])
        value = self.pick([f"randomblob({size})", f"zeroblob({size})", f"printf('%.{size}c', 'x')"])
        return self.pick(
            [
                f"CREATE TABLE {table}(id INTEGER PRIMARY KEY, a, b)",
                f"{ROWS.format(rows)} INSERT INTO {table}(a, b) SELECT i, {value} FROM n",
                f"{ROWS.format(rows)} INSERT INTO {table}(a, b) SELECT i, {value} FROM n",
                f"{ROWS.format(rows)} INSERT INTO t0(a, b) SELECT i, {value} FROM n",
                f"UPDATE {table} SET a = a + 1 WHERE {some}",
                f"UPDATE {table} SET a = 1 - a WHERE id = 1",
                f"DELETE FROM {table} WHERE {some}",
                f"CREATE INDEX i{number(4)} ON {table}(a)",
                f"ALTER TABLE {table} ADD COLUMN c{number(4)} DEFAULT 7",
                f"DROP TABLE t{number(1, 3)}",
                f"BEGIN; DELETE FROM t0 WHERE {some}; SAVEPOINT s; UPDATE t0 SET b = {value}"
                " WHERE id < 99; ROLLBACK TO s; INSERT INTO t0(a) VALUES (0); COMMIT",
            ]
        )

    def write(self):
        """The moment before a commit stands for all that has happened without an epoch."""
        before, contents_before, query_id = digest(image("t")), contents("t"), new_id()
        self.client.sql(self.statement(), query_id=query_id)
        status = self.client.status(query_id)
        if status["committed"]:
            epoch = int(status["last_commit_epoch_text"])
            self.states |= {epoch - 1: before, epoch: digest(image("t"))}
            self.contents |= {epoch - 1: contents_before, epoch: contents("t")}

    def vacuum(self):
        mgctl("tenant", "vacuum", data(), "t")

    def back_up(self):
        self.backups.append(scratch(new_id()))
        mgctl("tenant", "backup", data(), "t", self.backups[-1])

    def restore(self):
        mgctl("tenant", "restore", data(), "t", self.pick(self.backups), "--yes")

    def rewind(self):
        if self.states:
            mgctl("tenant", "restore", data(), "t", "--at", self.pick([*self.states]), "--yes")

    def clone(self):
        if self.states:
            epoch, name = self.pick([*self.states]), new_id()
            mgctl("tenant", "clone", data(), "t", name, "--at", epoch)
            assert contents(name) == self.contents[epoch], epoch

    def kill_worker(self):
        fault = Fault(self.pick(["in-fence", "after-commit", "after-publish"]), "kill")
        self.client.sql("INSERT INTO t0(a) VALUES (-1)")
        fault.wait()

    def start_again(self):
        self.daemon.start()
        self.client = Client(tenant="t")
        self.client.rows("SELECT 1")

    def crash(self):
        self.client.start("INSERT INTO t0(a) VALUES (-2)")
        self.daemon.crash()
        self.start_again()

    def crash_at_checkpoint(self):
        Fault(self.pick(["archive-append", "after-archive"]), "kill")
        with suppress(http.client.HTTPException, ConnectionError):
            Client().call("POST", "/admin/tenants/t/vacuum")
        self.daemon.await_death()
        self.start_again()

    def restart(self):
        self.daemon.__exit__(None)
        self.start_again()

    def run(self):
        path = scratch(new_id())
        with closing(sqlite3.connect(path)) as db:
            db.execute(f"PRAGMA page_size = {self.pick([512, 1024, 4096, 4096, 65536])}")
            db.execute(f"PRAGMA auto_vacuum = {self.pick(['NONE', 'FULL'])}")
            db.execute("CREATE TABLE t0(id INTEGER PRIMARY KEY, a, b)")
        mgctl("tenant", "import", data(), "t", path)
        self.client.rows("SELECT 1")
        self.back_up()
        events = [self.vacuum, self.back_up, self.restore, self.kill_worker, self.crash]
        events += [self.crash_at_checkpoint, self.restart, self.rewind, self.clone, self.clone]
        for _ in range(STEPS):
            (self.pick(events) if self.random.random() < 0.25 else self.write)()


def every_epoch(seed):
    with Daemon() as daemon:
        run = Run(int(seed), daemon)
        run.run()
    history = History("t")
    assert history.reach()["gaps"] == []
    assert len(run.states) > STEPS / 3
    for epoch, state in run.states.items():
        assert digest(history.at(epoch)) == state, epoch
