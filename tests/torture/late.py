"""Scenes in which a request or a question comes late: after a power cut, after a jump of the clock,
or after so many days that receipts have expired. No answer may turn out untrue."""

import asyncio
import errno
from collections import Counter
from functools import wraps

from kit.server import POLL, require
from kit.stage import BATCH, COUNT, IN_DOUBT, TABLES, TENANT, Scenes, perform, until
from kit.tape import DAY, HOLD, Call

INSERT = "INSERT INTO a VALUES (1)"
KEYED = {"sql": "INSERT INTO c VALUES (1)", "idempotency_key": "once"}
NEIGHBOUR = "/t/neighbour"
ROOM = "32KiB"  # in the history, for each tenant: about three batches
SCENES = Scenes()
scene, rounds = SCENES.add, SCENES.rounds


async def send(stage, query_id, sql=INSERT):
    return await stage.call("POST", "/sql", {"sql": sql, "query_id": query_id})


async def settle(stage, query_id):
    """What a client that follows docs/retries.md takes `committed` to be."""
    while not (status := await stage.status(query_id)).get("terminal_state"):
        await stage.call("POST", f"/queries/{query_id}/cancel")
        await asyncio.sleep(POLL)
    return status["committed"]


async def must_stay_out(stage, query_id, sql=INSERT):
    status, body = await send(stage, query_id, sql)
    require(status != 200, "a request ran after its id had its answer:", body)


async def must_replay(stage):
    await stage.call("POST", "/sql", KEYED)
    rows = await stage.sql("SELECT count(*) AS n FROM c")
    require(rows == [{"n": 1}], "a keyed write left", rows)


async def let_expire(stage, days):
    """Proves it by the first write, whose id shows no date."""
    first = stage.committed[0]
    await stage.fill(BATCH + 1)
    stage.server.tape.clocks.passed_s += days * DAY
    await stage.restart()
    while (await stage.status(first)).get("committed"):
        await stage.fill(BATCH)
    await stage.fill(3 * BATCH)  # so that the journal lets go of them too


@scene
async def cancel_before_a_power_cut(stage):
    _, answer = await stage.call("POST", f"/queries/{IN_DOUBT}/cancel")
    assert answer["cancel_outcome"] == "pre_cancelled", answer
    await stage.cut_power()
    await must_stay_out(stage, IN_DOUBT)


@scene
async def failure_before_a_power_cut(stage):
    """It fails before it has an intent, for a cause that then passes."""
    sql = "INSERT INTO later VALUES (1)"
    await send(stage, IN_DOUBT, sql)
    assert await settle(stage, IN_DOUBT) is False
    await stage.cut_power()
    await stage.write("CREATE TABLE later(x)")
    await must_stay_out(stage, IN_DOUBT, sql)


@scene
async def unsynced_intent_before_a_power_cut(stage):
    """It is stopped while the disk is still busy with its intent."""
    stage.mgd.set(Call.SYNC, 1, HOLD, lasting=True, inode=stage.inode("receipts/journal"))
    await stage.connection.send("POST", "/sql", {"sql": INSERT, "query_id": IN_DOUBT})
    await until(lambda: stage.mgd.hits)
    stage.connection.drop()
    asking = asyncio.create_task(settle(stage, IN_DOUBT))
    if not (await asyncio.wait([asking], timeout=0.2))[0]:
        stage.mgd.lift()
    committed = await asking
    await stage.cut_power()
    await must_stay_out(stage, IN_DOUBT)
    assert committed is False


async def refuse_intent(stage):
    stage.mgd.set(Call.SYNC, 1, errno.EIO, lasting=True)
    status, body = await send(stage, IN_DOUBT)
    assert status != 200 and "receipts/journal" in body["error"]["message"], body


@scene
async def refused_intent_before_a_power_cut(stage):
    await stage.restart()  # so that no cover is open
    await refuse_intent(stage)
    stage.mgd.lift()
    assert await settle(stage, IN_DOUBT) is False
    await stage.cut_power()
    await must_stay_out(stage, IN_DOUBT)


@scene
async def question_while_the_disk_takes_no_receipt(stage):
    await stage.restart()
    await refuse_intent(stage)
    status, body = await stage.call("GET", f"/queries/{IN_DOUBT}")
    require(status == 503, "a status was given that a restart could make untrue:", body)


async def ask_during_a_sync(stage, ask):
    """The power fails as soon as `ask` has had its answer, which it returns. Until then the sync of
    a commit is held, unless the answer waits for it."""
    stage.mgd.set(Call.SYNC, 1, HOLD, lasting=True, inode=stage.inode(f"{TENANT}-wal"))
    writer = await stage.commit(INSERT, IN_DOUBT)
    asking = asyncio.create_task(ask(writer))
    if not (await asyncio.wait([asking], timeout=0.2))[0]:
        stage.mgd.lift()
    answer = await asking
    await stage.cut_power()
    return answer


async def must_keep_read(stage):
    seen = await ask_during_a_sync(stage, lambda _: stage.sql(COUNT))
    found = await stage.sql(COUNT)
    require(found == seen, "a read showed", seen, "before the cut, and then", found)


@scene
async def reply_before_a_power_cut(stage):
    status, _ = await ask_during_a_sync(stage, lambda writer: writer.reply())
    assert status == 200
    require(await settle(stage, IN_DOUBT), "a write that was acknowledged is lost")


@scene
async def read_before_a_power_cut(stage):
    await must_keep_read(stage)


@scene
async def read_of_a_commit_that_mgd_has_not_heard_of(stage):
    (stage.server.folder / "faults/after-commit.hold").touch()
    await must_keep_read(stage)


@scene
async def commit_killed_before_it_shows(stage):
    """Its frames are whole, and a session keeps the WAL's index from being built again."""
    session = (await stage.call("POST", "/sessions"))[1]["session_id"]
    await stage.sql(COUNT, f"X-Session-ID: {session}\r\n")
    (stage.server.folder / "faults/commit.kill").touch()
    await send(stage, IN_DOUBT)
    assert await settle(stage, IN_DOUBT) is False
    await stage.cut_and_check()


async def lose_intent(stage, ask):
    """The power cut keeps a commit, and takes all that the receipt file had of it. Returns the
    answer to `ask`, which begins before the marker has been read."""
    await stage.insert("b")
    stage.mgd.set(Call.SYNC, 1, HOLD, lasting=True, inode=stage.inode("receipts/journal"))
    assert (await send(stage, IN_DOUBT))[0] == 200
    await stage.cut_power(hold="reconcile-before-write")
    held = stage.server.folder / "faults/reconcile-before-write.held"
    await until(held.exists)
    await stage.connection.insist("GET", "/health")  # mgd waits a while for it before it serves
    asking = asyncio.create_task(ask())
    await asyncio.wait([asking], timeout=0.2)
    held.unlink()
    return await asking


@scene
async def copy_while_a_cover_is_unread(stage):
    await lose_intent(stage, lambda: must_stay_out(stage, IN_DOUBT))
    require(await settle(stage, IN_DOUBT), "a write that was acknowledged is denied")


@scene
async def question_while_a_cover_is_unread(stage):
    committed = await lose_intent(stage, lambda: settle(stage, IN_DOUBT))
    require(committed, "a write that was acknowledged is denied")


@scene
async def start_with_the_clock_ahead(stage):
    await must_replay(stage)
    await stage.fill(BATCH + 1)
    await stage.crash()
    stage.server.tape.clocks.wrong_s = 8 * DAY
    stage.server.start()
    await must_replay(stage)
    await stage.fill(BATCH + 1)
    stage.server.tape.clocks.wrong_s = 0
    await stage.cut_and_check()


@scene
async def key_stored_with_the_clock_behind(stage):
    """The power fails at once, and the machine comes back with the right time."""
    clocks = stage.server.tape.clocks
    await until((stage.data / "receipts/clock").exists)
    stage.mgd.set(Call.NAME, 1, HOLD, lasting=True)
    clocks.wrong_s = -2 * DAY
    writing = asyncio.create_task(must_replay(stage))
    if not (await asyncio.wait([writing], timeout=0.2))[0]:
        stage.mgd.lift()
    await writing
    clocks.wrong_s = 0
    await stage.cut_power()
    await must_replay(stage)


@scene
async def key_stored_while_a_jump_cannot_be_saved(stage):
    clocks = stage.server.tape.clocks
    await until((stage.data / "receipts/clock").exists)
    stage.mgd.set(Call.NAME, 1, errno.ENOSPC, lasting=True)
    clocks.wrong_s = -2 * DAY
    await stage.call("POST", "/sql", KEYED)
    assert stage.mgd.hits
    clocks.wrong_s = 0
    await stage.cut_power()
    await must_replay(stage)


@scene
async def neighbour_fills_the_history(stage):
    await stage.call("POST", "/admin/tenants", {"name": "neighbour"})
    first = await stage.write(TABLES, NEIGHBOUR)
    await stage.fill(4 * BATCH, NEIGHBOUR)
    stage.server.tape.clocks.passed_s += 3600
    await stage.restart()
    while (await stage.status(first, NEIGHBOUR)).get("committed"):
        await stage.fill(BATCH, NEIGHBOUR)
    await stage.cut_and_check()


async def ask_after_expiry(stage, wrong_meanwhile):
    done, cancelled = stage.server.dated_id(1), stage.server.dated_id(2)
    assert (await send(stage, done))[0] == 200 and await settle(stage, cancelled) is False
    stage.server.tape.clocks.wrong_s = wrong_meanwhile
    await let_expire(stage, 8)
    stage.server.tape.clocks.wrong_s = 0
    await stage.cut_power()
    await must_stay_out(stage, cancelled)
    await must_stay_out(stage, done)
    require(await settle(stage, done) is not False, "a write that committed is denied")
    status, body = await send(stage, stage.server.dated_id(3))
    require(status == 200, "a new id is refused:", body)


@scene
async def week_passes(stage):
    await ask_after_expiry(stage, 0)


@scene
async def week_passes_with_the_clock_behind(stage):
    await ask_after_expiry(stage, -30 * DAY)


async def run(programs, folder, seed, name):
    @wraps(SCENES[name])
    async def whole(stage):
        await stage.write(TABLES)
        await SCENES[name](stage)

    await perform(whole, programs, folder, receipt_history_size=ROOM)
    return {"scenes": Counter([name])}
