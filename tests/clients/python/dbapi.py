import datetime
import os

from client import Client
from mudguard import dbapi
from support import raises, run_tests, stored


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


def test_only_a_write_begins_a_transaction(db):
    connection = dbapi.Connection(db)
    for sql, begins in [
        ("SELECT 1", False),
        ("WITH a AS (SELECT 1) SELECT * FROM a", False),
        ("/* a */ -- b\n insert INTO t VALUES (1)", True),
        ("WITH a AS (SELECT 1) INSERT INTO t SELECT * FROM a", True),
        ("DROP TABLE t", True),
    ]:
        connection.execute(sql)
        assert connection.in_transaction is begins, sql
        connection.rollback()
    assert stored(db) == []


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


def test_ended(db):
    def end_session():
        path = f"/sessions/{connection._session.session_id}"
        assert Client(tenant="test_ended").call("DELETE", path).status == 200

    connection = dbapi.Connection(db)
    end_session()
    connection.execute("INSERT INTO t VALUES (1)")
    end_session()
    for _ in range(2):
        with raises(dbapi.Error):
            connection.execute("INSERT INTO t VALUES (2)")
    with raises(dbapi.Error):
        connection.commit()
    connection.rollback()
    assert connection.execute("SELECT n FROM t").fetchall() == []
    connection.autocommit = True
    end_session()
    assert connection.executemany("INSERT INTO t VALUES (?)", [[3]]).rowcount == 1


def main():
    run_tests(globals())
