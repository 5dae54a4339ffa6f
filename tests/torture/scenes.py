"""Failed syncs that take too many coincidences to come up at random. Each scene acts one out, goes
on writing, and then loses all that was not safely synced. No row, token or receipt may be lost."""

import asyncio
import errno
from collections import Counter

from kit.server import POLL, Connection, Server, require
from kit.stage import CATALOG, HISTORY, IN_DOUBT, TABLES, TENANT, Retake, Stage, step_until, until
from kit.tape import HOLD, Call, Kind

MANY_PAGES = "zeroblob(4200000)"  # enough for a checkpoint to be due
BATCH = 64  # the outcomes that a test build moves to the history at once
SCENES = {}


def scene(act):
    SCENES[act.__name__] = act
    return act


async def lose_commit(stage, sql="INSERT INTO a VALUES (1)"):
    await stage.write(TABLES)
    request = stage.call("POST", "/sql", {"sql": sql, "query_id": IN_DOUBT})
    await stage.lose_sync(stage.worker, f"{TENANT}-wal", request)


@scene
async def commit_found_by_recovery(stage):
    await lose_commit(stage)
    stage.server.start()


@scene
async def commit_evicted_before_recovery(stage):
    await lose_commit(stage)
    stage.evict(f"{TENANT}-wal")
    stage.server.start()


@scene
async def commit_evicted_after_recovery(stage):
    """The reconciler has all the pages that it needs, and is about to write."""
    await lose_commit(stage)
    await stage.start_until_recovered(stage.worker, TENANT)
    stage.worker.calls, hits = Call.WRITE, stage.worker.hits
    await step_until(stage.worker, lambda: stage.worker.hits > hits)
    stage.evict(f"{TENANT}-wal")
    stage.worker.lift()


@scene
async def commit_whose_rewrite_fails(stage):
    await lose_commit(stage)
    stage.worker.set(Call.SYNC, 1, errno.EIO, inode=stage.inode(f"{TENANT}-wal"))
    stage.server.start()


@scene
async def vacuum_found_by_recovery(stage):
    """A vacuum has no intent, so nothing is reconciled."""
    await lose_commit(stage, "VACUUM")
    stage.server.start()


@scene
async def sound_wal_while_syncs_fail(stage):
    """With no commit in doubt, recovery writes nothing, and so reads go on."""
    await stage.write(TABLES)
    await stage.crash()
    stage.worker.set(Call.SYNC, 1, errno.EIO, lasting=True)
    stage.server.start()
    rows = await stage.sql("SELECT count(*) AS n FROM b")
    require(rows == [{"n": 0}], "a read got", rows)
    await stage.sql("VACUUM")
    stage.worker.lift()


async def lose_first_page(stage):
    stage.worker.set(Call.WRITE, 1, HOLD, lasting=True)
    first = asyncio.create_task(stage.sql("PRAGMA user_version = 1"))
    await step_until(stage.worker, (stage.data / TENANT).exists)
    await stage.lose_sync(stage.worker, TENANT, first)


@scene
async def new_database(stage):
    await lose_first_page(stage)
    stage.server.start()
    await stage.write(TABLES)


@scene
async def new_database_evicted(stage):
    await lose_first_page(stage)
    stage.evict(TENANT)
    stage.server.start()
    await stage.write(TABLES)


@scene
async def catalog_evicted_after_recovery(stage):
    await stage.write(TABLES)
    await stage.token()
    await stage.lose_sync(stage.mgd, f"{CATALOG}-wal", stage.token())
    await stage.start_until_recovered(stage.mgd, CATALOG)
    stage.evict(f"{CATALOG}-wal")
    stage.mgd.lift()
    await stage.token()


@scene
async def catalog_with_a_new_wal(stage):
    """SQLite syncs the folder of a new WAL, but ignores a failure."""
    await stage.write(TABLES)
    stage.server.exits.add(0)
    stage.server.process.terminate()
    await until(lambda: stage.server.starts == 2)
    await stage.connection.insist("GET", "/health")
    stage.mgd.set(Call.SYNC, 1, errno.EIO, inode=stage.inode("."))
    await stage.token()
    await stage.token()


@scene
async def history_evicted_after_recovery(stage):
    async def fill(enough=lambda: False):
        while not enough():
            await stage.insert("b")

    await stage.write(TABLES)
    await fill(lambda: stage.indexed_frames(HISTORY))
    await stage.lose_sync(stage.mgd, f"{HISTORY}-wal", fill())
    await stage.start_until_recovered(stage.mgd, HISTORY)
    stage.evict(f"{HISTORY}-wal")
    stage.mgd.lift()
    await fill(lambda: len(stage.committed) > 5 * BATCH)  # so that the journal lets go of the first


@scene
async def checkpoint_after_a_reader(stage):
    """One checkpoint meets a reader. The sync of the next fails."""
    await stage.write(TABLES)
    await stage.insert("c")
    session = (await stage.call("POST", "/sessions"))[1]["session_id"]
    await stage.sql("BEGIN DEFERRED; SELECT * FROM c", f"X-Session-ID: {session}\r\n")
    await stage.insert("b", MANY_PAGES)
    while not await stage.metric("checkpoints_blocked_total"):
        await asyncio.sleep(POLL)
    await stage.sql("ROLLBACK", f"X-Session-ID: {session}\r\n")
    stage.worker.set(Call.SYNC, 1, errno.EIO, inode=stage.inode(TENANT))
    while not await stage.metric("checkpoints_total"):
        await stage.insert("b")
        await asyncio.sleep(10 * POLL)


def rounds(size):
    return list(SCENES) * size


async def run(programs, folder, seed, name):
    folder.mkdir(exist_ok=True)
    (folder / "scene").write_text(f"{name}\n")
    try:
        async with Server(programs, folder, recording=True) as server:
            with Connection(server) as connection:
                stage = Stage(server, connection)
                await SCENES[name](stage)
                await stage.insert("b")
                await stage.check()
    except Retake:
        return await run(programs, folder / "again", seed, name)
    failed = any(event.kind == Kind.SYNC and event.result == -1 for event in server.tape.read()[0])
    assert failed, "the scene did not take place"
    return {"scenes": Counter([name])}
