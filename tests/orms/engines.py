"""SQLAlchemy and pandas on the dialect."""

import datetime
import decimal
import os
import sqlite3
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pandas
import sqlalchemy as sa
from mudguard import dbapi
from sqlalchemy import exc, orm
from sqlalchemy.dialects import sqlite
from support import raises, run_tests, stored

HOST, TOKEN = os.environ["URL"].removeprefix("http://"), os.environ["ADMIN_TOKEN"]
T = sa.table("t", sa.column("n"))


def url_of(tenant):
    return f"mudguard://:{TOKEN}@{HOST}/{tenant}?tls=0"


def scalar(url, sql):
    engine = sa.create_engine(url, poolclass=sa.NullPool)
    with engine.connect() as connection:
        return connection.exec_driver_sql(sql).scalar()


def test_urls(db):
    db.sql("INSERT INTO t VALUES (7)")
    user = {"name": "ann", "password": "p@ss/word 123", "tenant": "test_urls"}
    db.call("POST", "/admin/users", user)
    for url in [
        url_of("test_urls"),
        url_of("t/test_urls/"),
        url_of("") + "&tenant=test_urls&default_query_timeout=2.5",
        f"mudguard://ann:p%40ss%2Fword%20123@{HOST}?tls=false",
        f"mudguard:///{os.environ['DATA']}?tenant=test_urls&start=no",
    ]:
        assert scalar(url, "SELECT n FROM t") == 7, url
    assert scalar("mudguard:///own?create=true", "SELECT 1") == 1
    assert os.path.exists("own/tenants/default/db.sqlite")
    for url, text in [
        ("mudguard://", "mudguard:///DIRECTORY"),
        ("mudguard:///:memory:", "mudguard:///DIRECTORY"),
        (f"mudguard://{TOKEN}@{HOST}/a", ":TOKEN@"),
        (url_of("a") + "&tenant=b", "two tenants"),
        (url_of("a") + "&timeout=1", "unknown option 'timeout'"),
        (url_of("a") + "&tls=1", "more than once"),
        (url_of("a") + "&create=maybe", "create cannot be 'maybe'"),
    ]:
        with raises(exc.ArgumentError, text):
            sa.create_engine(url)
    with raises(exc.OperationalError):  # TLS is the default, and this server has none
        scalar(url_of("test_urls").removesuffix("?tls=0"), "SELECT 1")
    with raises(exc.DBAPIError, "missing"):
        scalar("mudguard:///missing", "SELECT 1")


def test_types(db):
    class Base(orm.DeclarativeBase):
        pass

    class Item(Base):
        __tablename__ = "items"
        __table_args__ = (sa.Index("live", "name", unique=True, sqlite_where=sa.text("live")),)
        id: orm.Mapped[int] = orm.mapped_column(primary_key=True)
        name: orm.Mapped[str]
        live: orm.Mapped[bool]
        data: orm.Mapped[bytes]
        at: orm.Mapped[datetime.datetime]
        key: orm.Mapped[uuid.UUID]
        price = orm.mapped_column(sa.Numeric(10, 2))
        tags = orm.mapped_column(sa.JSON)

    values = dict(
        name="té?:x",
        live=True,
        data=b"\0\xff",
        at=datetime.datetime(2024, 2, 29, 1, 2, 3, 4),
        key=uuid.UUID(int=5),
        price=decimal.Decimal("2.50"),
        tags={"a": [1]},
    )
    engine = sa.create_engine(url_of("test_types"))
    Base.metadata.create_all(engine)
    with orm.Session(engine) as session:
        session.add_all([Item(**values), Item(**{**values, "live": False})])
        session.commit()
        item = session.scalars(sa.select(Item).where(Item.name.regexp_match("^t"), Item.live)).one()
        assert {name: getattr(item, name) for name in values} == values
        assert session.scalar(sa.select(Item.price // 1).limit(1)) == 2
        upsert = sqlite.insert(Item).values(id=1, **values)
        session.execute(upsert.on_conflict_do_update(["id"], set_={"name": "new"}))
        session.commit()
        session.add(Item(**{**values, "name": "new"}))
        with raises(exc.IntegrityError) as caught:
            session.commit()
        assert caught.error.orig.receipt.committed is False
    assert db.sql("SELECT name FROM items").rows == [("new",), ("té?:x",)]
    with closing(sqlite3.connect(f"{os.environ['DATA']}/tenants/test_types/db.sqlite")) as file:
        file.execute("CREATE TABLE _litestream_seq (id)")
    assert sa.inspect(engine).get_table_names() == ["items", "t"]
    reflected = sa.MetaData()
    reflected.reflect(engine)
    reflected.drop_all(engine)
    assert sa.inspect(engine).get_table_names() == []


def test_isolation(db):
    engine = sa.create_engine(url_of("test_isolation"))
    count = sa.select(sa.func.count()).select_from(T)
    with engine.connect() as connection:
        assert connection.get_isolation_level() == "READ COMMITTED"
        assert connection.scalar(count) == 0
        db.sql("INSERT INTO t VALUES (1)")
        assert connection.scalar(count) == 1
        connection.execute(T.insert(), [{"n": 2}, {"n": 3}])
        assert stored(db) == [1]
        connection.rollback()
        with connection.begin_nested():
            connection.execute(T.insert(), {"n": 4})
        connection.rollback()
        connection.exec_driver_sql("WITH c AS (SELECT 5) INSERT INTO t SELECT * FROM c")
    assert stored(db) == [1]
    with engine.connect().execution_options(isolation_level="SERIALIZABLE") as connection:
        assert connection.scalar(count) == 1
        db.sql("INSERT INTO t VALUES (2)")
        assert connection.scalar(count) == 1
        with raises(exc.OperationalError, "TRANSACTION_CONFLICT"):
            connection.execute(T.insert(), {"n": 3})
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.execute(T.insert(), {"n": 3})
    with engine.connect() as connection:
        assert connection.get_isolation_level() == "READ COMMITTED"
        connection.execute(T.insert(), {"n": 4})
    assert stored(db) == [1, 2, 3]


def test_for_update(db):
    engine = sa.create_engine(url_of("test_for_update"))
    db.sql("INSERT INTO t VALUES (0)")

    def add_one(_):
        with engine.begin() as connection:
            n = connection.scalar(sa.select(T.c.n).with_for_update())
            connection.execute(T.update().values(n=n + 1))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add_one, range(40)))
    assert stored(db) == [40]


def test_lost_sessions(db):
    engine = sa.create_engine(url_of("test_lost_sessions"))

    def end_sessions():
        for verb in "suspend", "resume":
            db.call("POST", f"/admin/tenants/test_lost_sessions/{verb}")

    with engine.begin() as connection:
        connection.execute(T.insert(), {"n": 1})
    end_sessions()
    with engine.begin() as connection:
        connection.execute(T.insert(), {"n": 2})
    with raises(exc.DBAPIError), engine.begin() as connection:
        connection.execute(T.insert(), {"n": 3})
        end_sessions()
    with engine.connect() as connection:
        connection.connection.dbapi_connection.close()
        with raises(exc.InterfaceError) as caught:
            connection.execute(T.select())
        assert caught.error.connection_invalidated
        assert isinstance(caught.error.orig, dbapi.InterfaceError)
    with engine.begin() as connection:
        connection.execute(T.insert(), {"n": 4})
    assert stored(db) == [1, 2, 4]


def test_pandas(db):
    engine = sa.create_engine(url_of("test_pandas"))
    at = pandas.to_datetime(["2024-01-02 03:04:05", None]).as_unit("us")
    frame = pandas.DataFrame({"a b": ["x", "y"], "n": [2**62, 1], "f": [0.5, None], "at": at})
    for _ in range(2):
        assert frame.to_sql("orders", engine, index=False, if_exists="replace") == 2
    pandas.testing.assert_frame_equal(pandas.read_sql("orders", engine), frame)
    assert db.sql("SELECT n FROM orders").rows == [(2**62,), (1,)]


if __name__ == "__main__":
    run_tests(globals())
