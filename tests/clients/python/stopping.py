import asyncio
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import mudguard
from client import ENDLESS, wait_until
from support import on_return, raises, run_tests, stored

LARGE = (
    "WITH RECURSIVE c(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM c LIMIT 20000) SELECT n FROM c"
)


def await_commit(db, query_id):
    def committed():
        with suppress(mudguard.RefusedError):
            return db.status(query_id).receipt.committed

    wait_until(committed)


def after_commit(db, act):
    """Returns a query id. The thread could not run if the query held the GIL."""
    query_id = mudguard.new_query_id()
    threading.Thread(target=lambda: (await_commit(db, query_id), act())).start()
    return query_id


def write_and_spin(n):
    return f"INSERT INTO t VALUES ({n}); {ENDLESS}"


def test_ctrl_c(db):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for n, run in enumerate([db.sql, lambda *a, **k: db.start_sql(*a, **k).result()]):
        query_id = after_commit(db, lambda: os.kill(os.getpid(), signal.SIGINT))
        with raises(KeyboardInterrupt) as caught:
            run(write_and_spin(n), query_id=query_id)
        assert caught.error.receipt.committed and caught.error.receipt.terminal
        assert caught.error.__notes__ == [f"Query {query_id} committed."]
        assert db.status(query_id).code == "QUERY_CANCELLED_AFTER_COMMIT"
    assert stored(db) == [0, 1]


def test_close_from_another_thread(db):
    with raises(mudguard.QueryCancelledError) as caught:
        db.sql(write_and_spin(1), query_id=after_commit(db, db.close))
    assert caught.error.committed is True
    with raises(mudguard.UsageError, "closed"):
        db.sql("SELECT 1")


def test_close_from_a_signal_handler(db):
    signal.signal(signal.SIGUSR1, lambda *_: db.close())
    query_id = after_commit(db, lambda: os.kill(os.getpid(), signal.SIGUSR1))
    with raises(mudguard.QueryCancelledError):
        db.sql(write_and_spin(1), query_id=query_id)


def test_cancelling_a_task(db):
    async def main():
        query_id = mudguard.new_query_id()
        task = asyncio.create_task(db.sql_rows_async(write_and_spin(1), query_id=query_id))
        await asyncio.to_thread(await_commit, db, query_id)
        assert await db.sql_rows_async("SELECT n FROM t") == [{"n": 1}]
        task.cancel()
        with raises(asyncio.CancelledError) as caught:
            await task
        assert caught.error.receipt.committed and caught.error.receipt.terminal
        assert db.status(query_id).code == "QUERY_CANCELLED_AFTER_COMMIT"

        async with db.transaction_async() as tx:
            await tx.sql_async("INSERT INTO t VALUES (2)")
        with raises(TimeoutError):
            async with db.transaction_async() as tx:
                await tx.sql_async("INSERT INTO t VALUES (3)")
                await asyncio.wait_for(tx.sql_async(ENDLESS), 0.02)
        shared = db.start_sql("SELECT 7")
        first, second = await asyncio.gather(*(asyncio.ensure_future(shared) for _ in range(2)))
        assert first.rows == second.rows == [(7,)]

    asyncio.run(main())
    assert stored(db) == [1, 2]


def test_a_dropped_query_is_cancelled(db):
    query = db.start_sql(write_and_spin(1))
    await_commit(db, query_id := query.query_id)
    assert not query.wait(0) and query.receipt is None and not query.status().receipt.terminal
    del query
    wait_until(lambda: db.status(query_id).code == "QUERY_CANCELLED_AFTER_COMMIT")


def test_ctrl_c_in_the_read_of_a_stream(db):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    stream = db.stream_arrow(ENDLESS.replace("count(*)", "n"))
    with (
        raises(KeyboardInterrupt) as caught,
        on_return("readv", lambda: signal.raise_signal(signal.SIGINT)),
    ):
        stream.read()
    assert (caught.error.receipt.committed, caught.error.receipt.terminal) == (False, True)
    wait_until(lambda: db.status(stream.query.query_id).code == "QUERY_CANCELLED")


def test_making_rows_can_be_stopped(db):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with (
        raises(KeyboardInterrupt) as caught,
        on_return("query_rows", lambda: signal.raise_signal(signal.SIGINT)),
    ):
        db.sql(f"INSERT INTO t VALUES (1); {LARGE}")
    assert caught.error.receipt.committed

    async def main():
        with on_return("query_rows", asyncio.current_task().cancel):
            with raises(asyncio.CancelledError) as caught:
                await db.sql_rows_async(f"INSERT INTO t VALUES (2); {LARGE}")
        assert caught.error.receipt.committed

    asyncio.run(main())


def test_a_result_that_is_given_up_cannot_commit(db):
    def fail():
        raise MemoryError

    async def cancel_once_it_has_ended(session, sql):
        query = session.start_sql(sql)
        query.wait()
        asyncio.current_task().cancel()
        await query

    insert = "INSERT INTO t VALUES (1) RETURNING n"
    with db.session() as session:
        for step in "query_run", "query_rows":
            with raises(mudguard.TransactionAbortedError), session.transaction():
                with raises(MemoryError), on_return(step, fail):
                    session.sql(insert)
        with raises(mudguard.TransactionAbortedError), session.transaction():
            with raises(asyncio.CancelledError):
                asyncio.run(cancel_once_it_has_ended(session, insert))
    assert stored(db) == []


def test_the_deadline_covers_making_rows_unless_late(db):
    late = db.start_sql_rows(LARGE, timeout_ms=3000)
    late.wait()
    with (
        raises(mudguard.QueryTimeoutError) as caught,
        on_return("query_rows", lambda: time.sleep(3)),
    ):
        db.sql_rows(f"INSERT INTO t VALUES (1); {LARGE}", timeout_ms=3000)
    assert (caught.error.code, caught.error.committed) == ("DEADLINE_AFTER_COMMIT", True)
    late.interrupt()
    assert late.result() == [{"n": n} for n in range(20000)]


def test_many_threads_fetch_one_result(db):
    query = db.start_sql("SELECT 7")
    with ThreadPoolExecutor(4) as pool:
        sums = pool.map(lambda _: sum(query.result()[0][0] for _ in range(2000)), range(4))
        assert list(sums) == [14000] * 4


def main():
    run_tests(globals())
