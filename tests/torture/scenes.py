"""Failed syncs that take too many coincidences to come up at random. Each scene acts one out, goes
on writing, and then loses all that was not safely synced. Every row must still be there."""

import asyncio
import errno
import sqlite3
from collections import Counter
from contextlib import closing

from kit import disk
from kit.server import POLL, Connection, Server, require
from kit.tape import Call, Role

MANY_PAGES = "zeroblob(4200000)"  # enough for a checkpoint to be due


class Stage:
    def __init__(self, server, connection):
        self.server, self.connection = server, connection
        self.trap = server.tape.traps[Role.WORKER]

    async def sql(self, text, headers=""):
        return (await self.connection.call("POST", "/sql", {"sql": text}, headers))[1]

    async def insert(self, table, value=1):
        await self.sql(f"INSERT INTO {table} VALUES ({value})")

    async def metric(self, name):
        _, text = await self.connection.call("GET", "/metrics")
        return int(text.partition(f"\nmudguard_{name} ".encode())[2].split()[0])

    async def await_metric(self, name):
        while not await self.metric(name):
            await asyncio.sleep(POLL)

    async def commit_found_by_recovery(self):
        """mgd dies after a commit's sync has failed. The next one finds the commit in the WAL."""
        self.trap.set(Call.SYNC, 1, errno.EIO)
        (self.server.folder / "faults/reconcile-before-write.hold").touch()
        await self.connection.send("POST", "/sql", {"sql": "INSERT INTO a VALUES (1)"})
        while not (self.server.folder / "faults/reconcile-before-write.held").exists():
            await asyncio.sleep(POLL)
        await self.server.crash()
        self.server.start()
        self.connection.drop()

    async def checkpoint_after_a_reader(self):
        """One checkpoint meets a reader. The sync of the next fails."""
        await self.insert("a")
        session = (await self.connection.call("POST", "/sessions"))[1]["session_id"]
        await self.sql("BEGIN DEFERRED; SELECT * FROM a", f"X-Session-ID: {session}\r\n")
        await self.insert("b", MANY_PAGES)
        await self.await_metric("checkpoints_blocked_total")
        await self.sql("ROLLBACK", f"X-Session-ID: {session}\r\n")
        await asyncio.sleep(0.25)  # at least the pause that follows a blocked checkpoint
        self.trap.set(Call.SYNC, 3, errno.EIO)  # after the commit's, and that of the WAL
        await self.insert("b")
        while not self.trap.hits:
            await asyncio.sleep(POLL)
        while not await self.metric("checkpoints_total"):
            await self.insert("b")


def rounds(size):
    return ["commit_found_by_recovery", "checkpoint_after_a_reader"] * size


class NoLuck:
    """Dice by which nothing unsynced survives."""

    def choice(self, chances):
        return 0

    def random(self):
        return 0.5


async def run(programs, folder, seed, scene):
    count = "SELECT (SELECT count(*) FROM a) AS a, (SELECT count(*) FROM b) AS b"
    async with Server(programs, folder, recording=True) as server:
        with Connection(server) as connection:
            stage = Stage(server, connection)
            await stage.sql("CREATE TABLE a(x); CREATE TABLE b(x)")
            await getattr(stage, scene)()
            await stage.insert("b")
            (seen,), cut = await stage.sql(count), server.tape.now
        assert stage.trap.hits == 1 and seen["a"] == 1, "the scene did not take place"
    events, end = server.tape.read()
    if end < cut:  # a process died inside a call
        return await run(programs, folder / "again", seed, scene)
    (folder / "image").mkdir()
    image = disk.Disk(events, server.data.parent.stat().st_ino).image(cut, NoLuck())
    disk.write_image(image, folder / "image")
    with closing(sqlite3.connect(folder / "image/data/tenants/default/db.sqlite")) as db:
        try:
            found = db.execute(count).fetchone()
        except sqlite3.DatabaseError as error:
            found = error
    require(found == tuple(seen.values()), scene, "had", seen, "before the cut, and then", found)
    return {"scenes": Counter([scene])}
