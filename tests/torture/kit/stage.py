"""What the scenes are acted out with: one recorded server, and a client that remembers all that it
was told. At the end, all that was not safely synced is lost, and the next mgd must agree."""

import asyncio
import itertools
import struct
from contextlib import AsyncExitStack, suppress
from functools import wraps

from kit import disk
from kit.server import POLL, Connection, Server, require
from kit.tape import FAIL_AND_KILL, HOLD, Call

TENANT, CATALOG, HISTORY = "tenants/default/db.sqlite", "catalog.sqlite", "receipts/history.sqlite"
TABLES = "CREATE TABLE a(x); CREATE TABLE b(x); CREATE TABLE c(x)"
COUNT = "SELECT " + ", ".join(f"(SELECT count(*) FROM {name}) AS {name}" for name in "abc")
IN_DOUBT = "d" * 32  # the one request that may add a row to table a
BATCH = 64  # the outcomes that a test build moves to the history at once
TRIES = 500  # of a write, while the server recovers
INDEX_FRAMES = struct.Struct("=16xI")


class NoLuck:
    """Dice by which nothing unsynced survives."""

    def choice(self, chances):
        return 0

    def random(self):
        return 0.5


class Retake(Exception):
    """A process died inside a call, so the tape does not say what the disk holds."""


async def until(condition):
    while not condition():
        await asyncio.sleep(POLL)


async def step_until(trap, condition):
    """Lets the processes that the trap holds make one call at a time."""
    while not condition():
        trap.releases += 1
        await asyncio.sleep(0.001)


class Stage:
    def __init__(self, server, stack):
        self.server, self.stack, self.data = server, stack, server.data
        self.connection = stack.enter_context(Connection(server))
        self.mgd, _, self.worker = server.tape.traps
        self.committed, self.tokens = [], []

    async def call(self, *request):
        return await self.connection.call(*request)

    async def sql(self, text, headers=""):
        return (await self.call("POST", "/sql", {"sql": text}, headers))[1]

    async def commit(self, text, query_id=None):
        """Waits for the commit, and not for its reply. Returns the connection that will have it."""
        connection = self.stack.enter_context(Connection(self.server))
        frames = self.indexed_frames(TENANT)
        await connection.send("POST", "/sql", {"sql": text, "query_id": query_id})
        await until(lambda: self.indexed_frames(TENANT) != frames)
        return connection

    async def write(self, text, prefix=""):
        """Returns its id."""
        request = {"sql": text, "format": "typed"}
        for _ in range(TRIES):
            status, body = await self.call("POST", f"{prefix}/sql", request)
            if status == 200:
                self.committed += [] if prefix else [body["query_id"]]
                return body["query_id"]
            await asyncio.sleep(POLL)
        require(False, "writes go on failing:", body)

    async def insert(self, table, value=1):
        await self.write(f"INSERT INTO {table} VALUES ({value})")

    async def token(self):
        status, body = await self.call("POST", "/admin/tokens", {"all_tenants": True})
        self.tokens += [body["token"]] if 200 <= status < 300 else []

    async def metric(self, name):
        _, text = await self.call("GET", "/metrics")
        return int(text.partition(f"\nmudguard_{name} ".encode())[2].split()[0])

    def inode(self, path):
        return (self.data / path).stat().st_ino

    def indexed_frames(self, database):
        """How many frames the WAL's index shows."""
        with suppress(OSError, struct.error):
            return INDEX_FRAMES.unpack_from((self.data / f"{database}-shm").read_bytes())[0]
        return 0

    def recorded(self):
        return disk.Disk(self.server.tape.read()[0], self.data.parent.stat().st_ino)

    def evict(self, path):
        disk.evict(self.recorded().nodes[self.inode(path)], self.data / path)

    async def crash(self):
        await self.server.crash()
        self.connection.drop()
        if self.server.tape.read()[1] < self.server.tape.now:
            raise Retake

    async def lose_sync(self, trap, path, act):
        """The file's next sync fails, and every process dies before it has done anything about
        that. If `act` ends with no such sync, they die then."""
        reconciler = self.server.folder / "faults/reconcile-before-write.hold"
        reconciler.touch()
        self.server.restarts = False
        trap.set(Call.SYNC, 1, FAIL_AND_KILL, inode=self.inode(path))
        acting = asyncio.ensure_future(act)
        await until(lambda: acting.done() or not trap.waiting)
        if trap is self.mgd:
            await until(lambda: not self.server.process)
        else:
            await until(lambda: acting.done() or not reconciler.exists())
        acting.cancel()
        await self.crash()
        trap.lift()
        for name in reconciler, reconciler.with_suffix(".held"):
            name.unlink(missing_ok=True)

    async def start_until_recovered(self, trap, database, blanked=False):
        """Leaves the processes held, as soon as the WAL's index shows the lost commit. One that
        mgd was to sync shows already, until mgd has blanked the index."""
        published = 0 if blanked else self.indexed_frames(database)
        trap.set(Call.READ | Call.WRITE | Call.SYNC, 1, HOLD, lasting=True)
        self.server.start()
        await step_until(trap, lambda: self.indexed_frames(database) <= published)
        await step_until(trap, lambda: self.indexed_frames(database) > published)

    async def restart(self):
        await self.crash()
        self.server.start()

    async def fill(self, count, prefix=""):
        """Writes that push earlier outcomes into the history, and make it look for old ones."""
        for _ in range(count):
            await self.write("INSERT INTO b VALUES (1)", prefix)

    async def cut_power(self, hold=None):
        """The scene goes on with an mgd on what is left, which stops at the fault point `hold`."""
        before, cut = self.server, self.server.tape.now
        with suppress(Retake):
            await self.crash()
        if before.tape.read()[1] < cut:
            raise Retake
        after = Server(before.programs, before.folder / "after", **before.settings)
        after.exits = set()
        if hold:
            (after.folder / f"faults/{hold}.hold").touch()
        after.tape.header.clocks = before.tape.clocks
        disk.write_image(self.recorded().image(cut, NoLuck()), after.data.parent)
        self.server = await self.stack.enter_async_context(after)
        self.connection = self.stack.enter_context(Connection(after))

    async def status(self, query_id, prefix=""):
        return (await self.call("GET", f"{prefix}/queries/{query_id}"))[1]

    async def cut_and_check(self):
        seen = await self.sql(COUNT)
        require(isinstance(seen, list), "the tables cannot be read:", seen)
        status = await self.status(IN_DOUBT)
        require(seen[0]["a"] == bool(status.get("committed")), "there is", seen, "but", status)
        await self.cut_power()
        found = await self.sql(COUNT)
        require(found == seen, "there was", seen, "before the cut, and then", found)
        for token in self.tokens:
            header = f"Authorization: Bearer {token}\r\n"
            status, _ = await self.call("GET", "/queries", b"", header)
            require(status == 200, "a token is lost")
        for query_id in self.committed:
            status = await self.status(query_id)
            require(status.get("committed"), "a write that committed now has", status)


async def perform(scene, programs, folder, **settings):
    """Returns the tape from before the power cut."""
    folder.mkdir(exist_ok=True)
    (folder / "scene").write_text(f"{scene.__name__}\n")
    for take in itertools.count():
        with suppress(Retake):
            async with AsyncExitStack() as stack:
                server = Server(programs, folder / str(take), recording=True, **settings)
                await scene(Stage(await stack.enter_async_context(server), stack))
            return server.tape


class Scenes(dict):
    """A test's scenes by name. Each is one round."""

    def add(self, act):
        self[act.__name__] = act
        return act

    def rounds(self, size):
        return list(self) * size

    async def perform_and_cut(self, name, programs, folder):
        @wraps(self[name])
        async def whole(stage):
            await self[name](stage)
            await stage.insert("b")
            await stage.cut_and_check()

        return await perform(whole, programs, folder)
