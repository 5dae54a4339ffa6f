import datetime
import os
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

from client import Client
from daemon import children, kill_worker
from mudguard import RemoteDatabase, dbapi
from proxy import Proxy
from support import raises, run_tests, stored

INSERT = "INSERT INTO t VALUES ({})"


def end_session(connection, tenant):
    path = f"/sessions/{connection._session.session_id}"
    assert Client(tenant=tenant).call("DELETE", path).status == 200


def test_cursors(db):
    cursor = dbapi.Connection(db, autocommit=True).cursor()
    cursor.execute("CREATE TABLE e (id INTEGER PRIMARY KEY, at DATETIME, note VARCHAR(9))")
    cursor.execute("INSERT INTO e (at) VALUES (:at)", {"at": datetime.datetime(2020, 1, 2, 3, 4)})
    assert (cursor.rowcount, cursor.lastrowid, cursor.description) == (1, 1, None)
    assert cursor.executemany("INSERT INTO e (note) VALUES (?)", [["a"], ["b"]]).rowcount == 2
    cursor.execute("SELECT * FROM e")
    assert [c[1] for c in cursor.description] == [dbapi.NUMBER, dbapi.DATETIME, dbapi.STRING]
    assert cursor.fetchone() == (1, "2020-01-02 03:04:00", None)
    assert (cursor.fetchmany(), cursor.fetchall()) == ([(2, None, "a")], [(3, None, "b")])
    assert cursor.fetchone() is None
    cursor.close()
    with raises(dbapi.InterfaceError):
        cursor.fetchall()


def test_what_the_standard_asks_of_fetching(db):
    cursor = dbapi.Connection(db).cursor()
    for fetch in cursor.fetchone, cursor.fetchmany, cursor.fetchall:
        with raises(dbapi.ProgrammingError, "nothing to fetch"):
            fetch()
        cursor.execute("DELETE FROM t")
    assert cursor.execute("SELECT n FROM t").fetchall() == []
    cursor.execute("VALUES (NULL, 'a', x'00'), (1.5, 'b', x'01')")
    assert [c[1] for c in cursor.description] == [dbapi.NUMBER, dbapi.STRING, dbapi.BINARY]
    assert iter(cursor) is cursor and next(cursor) == (None, "a", b"\0")
    assert list(cursor) == [(1.5, "b", b"\1")]


def test_nothing_stays_after_a_rollback(db):
    def contents():
        schema = db.sql("SELECT sql FROM sqlite_schema WHERE name NOT GLOB '_mg*'").rows
        return stored(db), schema, db.sql("PRAGMA user_version").rows

    db.sql("INSERT INTO t VALUES (1)")
    before, connection = contents(), dbapi.Connection(db)
    for script in [
        "SAVEPOINT s; INSERT INTO t VALUES (2); RELEASE s",
        "SAVEPOINT s; INSERT INTO t VALUES (2); ROLLBACK TO s; DELETE FROM t; RELEASE s",
        "SELECT 1; DELETE FROM t",
        "SELECT ';'; WITH a AS (SELECT 2) INSERT INTO t SELECT * FROM a",
        "\ufeff;/* é; COMMIT; */ -- b\n insert INTO t VALUES (2)",
        "CREATE TRIGGER g AFTER INSERT ON t BEGIN SELECT 1; END; INSERT INTO t VALUES (2)",
        "PRAGMA user_version = 7",
        "ANALYZE",
        "DROP TABLE t",
        "BEGIN; DELETE FROM t",
    ]:
        for run in connection.execute, connection.executescript:
            run(script)
            assert connection.in_transaction, script
            connection.rollback()
            assert contents() == before, script
    connection.executescript("INSERT INTO t VALUES (2); COMMIT; INSERT INTO t VALUES (3)")
    with raises(dbapi.ProgrammingError, "executescript"):
        connection.execute("COMMIT; INSERT INTO t VALUES (4)")
    with raises(dbapi.ProgrammingError, "executemany"):
        connection.executemany("COMMIT", [()])
    connection.rollback()
    assert stored(db) == [1, 2]


def test_no_increment_is_lost(db):
    def add(begin):
        with closing(dbapi.Connection(db)) as connection:
            done = conflicts = 0
            while done < 25:
                try:
                    with connection:
                        connection.execute(begin)
                        (n,) = connection.execute("SELECT n FROM t").fetchone()
                        connection.execute("UPDATE t SET n = ?", [n + 1])
                    done += 1
                except dbapi.OperationalError as error:
                    assert error.code == "TRANSACTION_CONFLICT", error
                    conflicts += 1
            return conflicts

    db.sql("INSERT INTO t VALUES (0)")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(add, ["SELECT 1"] * 8))
        assert stored(db) == [200]
        firsts = ["BEGIN", "UPDATE t SET n = n", "WITH a AS (SELECT 1) UPDATE t SET n = n"]
        assert list(pool.map(add, firsts)) == [0, 0, 0]
    assert stored(db) == [275]


def test_a_reader_keeps_its_snapshot_and_holds_up_nobody(db):
    connection = dbapi.Connection(db)
    for wrong in "SELEC 1", "PRAGMA max_page_count = 1":
        with raises(dbapi.DatabaseError):
            connection.execute(wrong)
    connection.executescript("SAVEPOINT s; PRAGMA table_info(t); SELECT * FROM t; RELEASE s")
    db.sql("INSERT INTO t VALUES (1)", timeout_ms=5000)
    assert connection.execute("SELECT n FROM t").fetchall() == []
    with raises(dbapi.OperationalError, "TRANSACTION_CONFLICT"):
        connection.execute("INSERT INTO t VALUES (2)")
    connection.rollback()
    assert connection.execute("SELECT n FROM t").fetchall() == [(1,)]


def test_autocommit(db):
    connection = dbapi.Connection(db)
    connection.execute("INSERT INTO t VALUES (1)")
    with raises(dbapi.ProgrammingError, "commit() or rollback()"):
        connection.autocommit = True
    connection.commit()
    connection.execute("SELECT * FROM t")
    connection.autocommit = True
    connection.execute("INSERT INTO t VALUES (2)")
    assert (connection.in_transaction, stored(db)) == (False, [1, 2])
    for n, end in [(3, connection.commit), (4, connection.rollback)]:
        connection.execute("BEGIN")
        connection.execute("INSERT INTO t VALUES (?)", [n])
        end()
    assert stored(db) == [1, 2, 3]
    with raises(dbapi.ProgrammingError, "True or False"):
        dbapi.Connection(db, autocommit=-1)
    with raises(AttributeError):
        connection.isolation_level = None


def test_what_cannot_run_in_a_transaction(db):
    def enforced():
        return connection.execute("PRAGMA foreign_keys").fetchone()[0]

    connection = dbapi.Connection(db)
    connection.executescript("PRAGMA journal_mode = WAL; PRAGMA foreign_keys = OFF; VACUUM")
    assert (enforced(), connection.in_transaction) == (0, False)
    for sql in "SELECT 1; PRAGMA foreign_keys = ON", "VACUUM; INSERT INTO t VALUES (1)":
        with raises(dbapi.ProgrammingError, "alone"):
            connection.execute(sql)
    assert stored(db) == []
    connection.execute("SELECT * FROM t")
    for sql in "PRAGMA foreign_keys = ON", 'pragma main./**/"Foreign_Keys"(1)', "VACUUM":
        with raises(dbapi.ProgrammingError, "a transaction"):
            connection.execute(sql)
    connection.commit()
    end_session(connection, "test_what_cannot_run_in_a_transaction")
    assert enforced() == 0


def test_a_commit_that_fails(db):
    db.sql("CREATE TABLE c (n REFERENCES t (n) DEFERRABLE INITIALLY DEFERRED)")
    connection = dbapi.Connection(db)
    with raises(dbapi.IntegrityError), connection:
        connection.executescript("INSERT INTO t VALUES (1); INSERT INTO c VALUES (2)")
    assert (connection.in_transaction, stored(db)) == (False, [])
    connection.execute("INSERT INTO t VALUES (1)")
    db.close()
    with raises(dbapi.InterfaceError):
        connection.commit()


def test_pandas(db):
    import pandas

    warnings.filterwarnings("ignore", "pandas only supports SQLAlchemy")
    connection = dbapi.Connection(db)
    for how in "fail", "replace", "append":
        pandas.DataFrame({"n": [1, 2]}).to_sql("u", connection, if_exists=how, index=False)
        frame = pandas.read_sql("SELECT n FROM u", connection)
    assert list(frame.n) == [1, 2, 1, 2] == [n for (n,) in db.sql("SELECT n FROM u")]


def test_commit_and_errors(db):
    connection = dbapi.Connection(db)
    with connection:
        connection.execute("INSERT INTO t VALUES (1)")
    with raises(dbapi.IntegrityError) as caught, connection:
        connection.executemany("INSERT INTO t VALUES (?)", [(2,), (1,)])
    assert caught.error.receipt.committed is False
    with raises(dbapi.ProgrammingError):
        connection.execute("SELEC")
    with raises(dbapi.ProgrammingError, "parameter 1"):
        connection.execute("SELECT ?", [object()])
    with raises(dbapi.DataError, "64 bits"):
        connection.executemany("INSERT INTO t VALUES (?)", [[2**63]])
    connection.execute("INSERT INTO t VALUES (3)")
    connection.close()
    assert stored(db) == [1]
    with raises(dbapi.OperationalError):
        dbapi.connect(os.environ["URL"], bearer_token="wrong")


def test_more_rows_than_one_request_holds(db):
    with dbapi.Connection(db) as connection:
        rows = ([f"{n:0100}"] for n in range(2500))
        assert connection.executemany("INSERT INTO t VALUES (?)", rows).rowcount == 2500
    assert len(stored(db)) == 2500


def test_an_error_tells_of_earlier_requests_commits(db):
    connection = dbapi.Connection(db)
    with raises(dbapi.IntegrityError, "already COMMITTED") as caught:
        connection.executescript(f"{INSERT.format(1)}; COMMIT; {INSERT.format(1)}")
    assert caught.error.receipt.committed is True
    connection.rollback()
    connection.autocommit = True
    wide = " " * 40_000  # so that each row needs a request of its own
    with raises(dbapi.IntegrityError, "already COMMITTED") as caught:
        connection.executemany(INSERT.format("?") + wide, [[2], [3], [1]])
    assert caught.error.receipt[1:3] == (True, 2)
    with raises(dbapi.IntegrityError) as caught:
        connection.executemany(INSERT.format("?"), [[1], [4]])
    assert "COMMITTED" not in str(caught.error) and caught.error.receipt.committed is False
    assert stored(db) == [1, 2, 3]


def test_ended(db):
    connection = dbapi.Connection(db)
    end_session(connection, "test_ended")
    connection.execute("INSERT INTO t VALUES (1)")
    end_session(connection, "test_ended")
    for _ in range(2):
        with raises(dbapi.Error):
            connection.execute("INSERT INTO t VALUES (2)")
    with raises(dbapi.Error):
        connection.commit()
    connection.rollback()
    assert connection.execute("SELECT n FROM t").fetchall() == []
    connection.autocommit = True
    end_session(connection, "test_ended")
    assert connection.executemany("INSERT INTO t VALUES (?)", [[3]]).rowcount == 1


def test_a_reader_that_loses_its_session(db):
    connection = dbapi.Connection(db)
    connection.execute("SELECT * FROM t")
    end_session(connection, "test_a_reader_that_loses_its_session")
    assert connection.execute("SELECT count(*) FROM t").fetchall() == [(0,)]
    with raises(dbapi.OperationalError, "TRANSACTION_CONFLICT"):
        connection.execute("INSERT INTO t VALUES (1)")
    end_session(connection, "test_a_reader_that_loses_its_session")
    connection.commit()
    with connection:
        connection.execute("INSERT INTO t VALUES (2)")
    assert stored(db) == [2]


def test_lost_replies(db):
    proxy = Proxy(os.environ["URL"].removeprefix("http://"))
    options = {"tenant": "test_lost_replies", "bearer_token": os.environ["ADMIN_TOKEN"]}
    connection = dbapi.connect(f"http://{proxy.host}", **options)
    for first, lost, kept in [
        ("VACUUM", "VACUUM", [1, 2]),
        ("PRAGMA cache_size = 9", "PRAGMA", [1, 2]),
        ("SELECT n FROM t", "SELECT n", [1, 2]),
        ("SELECT n FROM t", "BEGIN", [1, 2]),
        ("SELECT n FROM t", INSERT.format(1), []),
        ("SELECT n FROM t", INSERT.format(2), []),
        ("SELECT n FROM t", None, [1, 2]),
    ]:
        for end, expected in ("ROLLBACK", []), ("COMMIT", kept):
            proxy.arm("drop_reply", at=lost or end)
            for sql in first, INSERT.format(1), INSERT.format(2):
                with suppress(dbapi.Error):
                    connection.execute(sql)
            try:
                connection.execute(end)
                committed = end == "COMMIT"
            except dbapi.Error as error:
                committed = error.receipt.committed
            assert (stored(db), committed) == (expected, bool(expected)), (lost, end)
            assert proxy.sent and not connection.in_transaction
            db.sql("DELETE FROM t")
    connection.close()


def test_a_worker_that_dies_takes_the_whole_transaction(db):
    connection, reader = dbapi.Connection(db), dbapi.Connection(db)
    connection.execute(INSERT.format(1))
    reader.execute("SELECT n FROM t")
    for worker in children(os.environ["MGD_PID"]):
        kill_worker(worker)
    with suppress(dbapi.OperationalError):  # unless the server has seen the death already
        reader.execute("SELECT n FROM t")
    with raises(dbapi.OperationalError, "TRANSACTION_CONFLICT"):
        reader.execute(INSERT.format(2))
    for _ in range(2):
        with raises(dbapi.Error):
            connection.execute(INSERT.format(2))
    with raises(dbapi.Error):
        connection.commit()
    with connection:
        connection.execute(INSERT.format(3))
    assert stored(db) == [3]


def idle():
    """Needs a short idle_transaction_timeout."""
    db = RemoteDatabase(os.environ["URL"], bearer_token=os.environ["ADMIN_TOKEN"])
    db.sql("CREATE TABLE t (n)")
    reads, writes, commits, began, wrote = (dbapi.Connection(db) for _ in range(5))
    began.execute("BEGIN DEFERRED")
    for connection in reads, writes, commits, began:
        connection.execute("SELECT * FROM t")
    wrote.execute("INSERT INTO t VALUES (1)")
    db.sql("INSERT INTO t VALUES (2)")  # it waits until the last of them is aborted

    assert reads.execute("SELECT n FROM t").fetchall() == [(2,)]
    for connection in reads, writes, writes:
        with raises(dbapi.OperationalError, "TRANSACTION_CONFLICT"):
            connection.executemany("UPDATE t SET n = ?", [[3]])
    commits.commit()
    for connection in began, wrote:
        with raises(dbapi.InternalError, "TRANSACTION_ABORTED"):
            connection.execute("SELECT 1")
    with raises(dbapi.InternalError, "TRANSACTION_ABORTED"):
        wrote.commit()
    for connection in reads, writes, commits, began, wrote:
        connection.rollback()
        connection.autocommit = True
        connection.execute("UPDATE t SET n = n + 1")
    assert stored(db) == [7]


def main():
    run_tests(globals())
