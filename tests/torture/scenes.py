"""Failed syncs that take too many coincidences to come up at random. Each scene acts one out, goes
on writing, and then loses all that was not safely synced. No row, token or receipt may be lost."""

import asyncio
import errno
import os
import signal
from collections import Counter

from kit.server import POLL, require
from kit.stage import BATCH, CATALOG, HISTORY, IN_DOUBT, TABLES, TENANT, Scenes, step_until, until
from kit.tape import HOLD, Call, Kind

MANY_PAGES = "zeroblob(4200000)"  # enough for a checkpoint to be due
ENOTSUPP = 524  # some file systems return it, and the C library has no name for it
SCENES = Scenes()
scene, rounds = SCENES.add, SCENES.rounds


async def lose_commit(stage, sql="INSERT INTO a VALUES (1)"):
    await stage.write(TABLES)
    request = stage.call("POST", "/sql", {"sql": sql, "query_id": IN_DOUBT})
    syncer = stage.worker if sql == "VACUUM" else stage.mgd
    await stage.lose_sync(syncer, f"{TENANT}-wal", request)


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
    await stage.start_until_recovered(stage.worker, TENANT, blanked=True)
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
async def commit_whose_sync_fails_namelessly(stage):
    await stage.write(TABLES)
    stage.mgd.set(Call.SYNC, 1, ENOTSUPP, inode=stage.inode(f"{TENANT}-wal"))
    await stage.call("POST", "/sql", {"sql": "INSERT INTO a VALUES (1)", "query_id": IN_DOUBT})


async def gather_group(stage):
    """Two commits wait for a sync that is going to fail."""
    await stage.write(TABLES)
    wal = stage.inode(f"{TENANT}-wal")
    stage.mgd.set(Call.SYNC, 1, HOLD, inode=wal)
    await stage.commit("INSERT INTO b VALUES (1)")
    await until(lambda: stage.mgd.hits)
    stage.mgd.set(Call.SYNC, 1, errno.EIO, inode=wal)
    await stage.commit("INSERT INTO c VALUES (1)")
    await stage.commit("INSERT INTO a VALUES (1)", IN_DOUBT)


async def fail_group(stage):
    stage.mgd.releases += 1
    await until(lambda: b"wal-sync-failed" in stage.server.log.read_bytes())


async def lose_group(stage):
    """mgd stays up, and the reconciler is held."""
    await gather_group(stage)
    stage.worker.set(Call.READ | Call.WRITE, 1, HOLD, lasting=True)
    await fail_group(stage)


@scene
async def group_whose_sync_fails(stage):
    await lose_group(stage)
    stage.worker.lift()


@scene
async def group_evicted(stage):
    await lose_group(stage)
    stage.evict(f"{TENANT}-wal")
    stage.worker.lift()


@scene
async def group_whose_template_dies_late(stage):
    """A process that has read the index's header could publish it again after the blanking."""
    await gather_group(stage)
    while len(templates := stage.server.children("mg-template")) != 1:
        await asyncio.sleep(POLL)  # a new worker has that name for a moment
    stage.worker.set(Call.READ | Call.WRITE, 1, HOLD, lasting=True)
    stage.server.tape.header.sparing = True
    os.kill(templates[0], signal.SIGSTOP)
    await fail_group(stage)
    await until(lambda: not stage.server.children("mg-worker") or not stage.indexed_frames(TENANT))
    for _ in range(10):
        await stage.call("GET", "/health")
    require(stage.indexed_frames(TENANT), "the index was blanked while a process had it open")
    stage.server.tape.header.sparing = False
    stage.worker.lift()


@scene
async def group_whose_rewrite_fails(stage):
    """The index stays blank, which is no new failure, and must not hide why."""
    await gather_group(stage)
    stage.worker.set(Call.SYNC, 1, errno.EIO, lasting=True)
    await fail_group(stage)
    await until(lambda: b"outcome-unknown" in stage.server.log.read_bytes())
    answer = await stage.sql("SELECT * FROM b")
    log = stage.server.log.read_text()
    require("(Input/output error)" in str(answer), "a read got", answer)
    require(log.count("wal-sync-failed") == 1 and "be synced" not in log, "the log has", log)
    stage.worker.lift()


@scene
async def vacuum_found_by_recovery(stage):
    """A vacuum has no intent, so nothing is reconciled."""
    await lose_commit(stage, "VACUUM")
    stage.server.start()


@scene
async def vacuum_whose_rewrite_fails(stage):
    await lose_commit(stage, "VACUUM")
    stage.worker.set(Call.SYNC, 1, errno.EIO, inode=stage.inode(f"{TENANT}-wal"))
    stage.server.start()
    await stage.sql("SELECT * FROM b")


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
    await stage.call("GET", "/health")  # by then the file is there
    await stage.lose_sync(stage.worker, TENANT, stage.sql("PRAGMA user_version = 1"))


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
    stage.mgd.set(Call.SYNC, 1, errno.EIO, lasting=True, inode=stage.inode("."))
    await stage.token()
    stage.mgd.lift()
    await stage.token()


@scene
async def history_evicted_after_recovery(stage):
    await stage.write(TABLES)
    while not stage.indexed_frames(HISTORY):
        await stage.fill(1)
    await stage.lose_sync(stage.mgd, f"{HISTORY}-wal", stage.fill(100 * BATCH))
    await stage.start_until_recovered(stage.mgd, HISTORY)
    stage.evict(f"{HISTORY}-wal")
    stage.mgd.lift()
    await stage.fill(3 * BATCH)  # so that the journal lets go of the first outcomes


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
    stage.worker.set(Call.SYNC, 1, errno.EIO, inode=stage.inode(TENANT))
    await stage.sql("ROLLBACK", f"X-Session-ID: {session}\r\n")
    while not await stage.metric("checkpoints_total"):
        await stage.insert("b")
        await asyncio.sleep(10 * POLL)


async def run(programs, folder, seed, name):
    events, _ = (await SCENES.perform_and_cut(name, programs, folder)).read()
    failed = any(event.kind == Kind.SYNC and event.result == -1 for event in events)
    assert failed, "the scene did not take place"
    return {"scenes": Counter([name])}
