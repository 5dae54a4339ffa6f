"""Alembic, with the env.py that "alembic init" writes."""

import io
import textwrap
from functools import partial
from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.operations import Operations
from engines import url_of
from sqlalchemy import exc
from support import raises, run_tests

ROWS = "INSERT INTO users (id, name) VALUES (1, 'Ada'); INSERT INTO posts VALUES (10, 1), (11, 1)"
REBUILD = """
with op.batch_alter_table("users", recreate="always"):
    pass
"""


def models(*, required=False, more=()):
    metadata = sa.MetaData()
    key, name = sa.Column("id", sa.Integer, primary_key=True), sa.Column("name", sa.Text)
    name.nullable = not required
    sa.Table("users", metadata, key, name, sa.Index("by_name", "name"))
    author = sa.Column("author", sa.ForeignKey("users.id", ondelete="CASCADE"))
    sa.Table("posts", metadata, sa.Column("id", sa.Integer, primary_key=True), author)
    for table in ("t", *more):
        sa.Table(table, metadata, sa.Column("n", sa.Integer))
    return metadata


class Project:
    """It starts at its first revision, with a user and two posts."""

    def __init__(self, db, name):

        db.sql("DROP TABLE t")
        command.init(Config(f"{name}.ini"), name)
        self.config = Config(f"{name}.ini")
        self.config.set_main_option("sqlalchemy.url", url_of(name))
        env = Path(name, "env.py")
        given = 'config.attributes["models"]'
        text = env.read_text().replace("target_metadata = None", f"target_metadata = {given}")
        env.write_text(
            text.replace("=target_metadata\n", "=target_metadata, render_as_batch=True\n")
        )
        self.generate(models())
        self.upgrade()
        db.sql(ROWS)

    def generate(self, metadata):
        self.config.attributes["models"] = metadata
        return Path(command.revision(self.config, autogenerate=True).path).read_text()

    def write(self, *parts):
        path = Path(command.revision(self.config).path)
        body = textwrap.indent("\n".join(parts), "    ")
        path.write_text(path.read_text().replace("    pass", body, 1))

    def upgrade(self):
        command.upgrade(self.config, "head")


def posts(db):
    return db.sql("SELECT * FROM posts").rows


def is_required(db):
    return db.sql("SELECT \"notnull\" FROM pragma_table_info('users') WHERE name = 'name'")[0][0]


def test_autogenerate(db):
    project = Project(db, "test_autogenerate")
    command.check(project.config)
    db.sql("INSERT INTO t VALUES (1)", idempotency_key="fills a table of the server's own")
    script = project.generate(models(required=True, more=["added"]))
    assert script.index("create_table('added'") < script.index("batch_alter_table('users'")
    project.upgrade()
    command.check(project.config)
    assert is_required(db) and posts(db) == [(10, 1), (11, 1)]
    command.downgrade(project.config, "-1")
    assert not is_required(db) and posts(db) == [(10, 1), (11, 1)]
    db.sql("DELETE FROM users")
    assert posts(db) == []


def test_by_hand(db):
    project = Project(db, "test_by_hand")
    project.write("op.get_bind().exec_driver_sql(\"UPDATE users SET name = 'Bo'\")", REBUILD)
    project.write(
        'op.execute("PRAGMA foreign_keys=OFF")', REBUILD, 'op.execute("PRAGMA foreign_keys=ON")'
    )
    project.write("with op.get_context().autocommit_block():", textwrap.indent(REBUILD, "    "))
    project.write(REBUILD)
    project.upgrade()
    assert db.sql("SELECT name FROM users").rows == [("Bo",)] and posts(db) == [(10, 1), (11, 1)]


def test_busy_tenant(db):
    """A rebuild reads and then writes, and must not lose to the application's writes."""
    project = Project(db, "test_busy_tenant")
    project.config.attributes["write"] = partial(db.sql, "INSERT INTO t VALUES (1)", timeout_ms=100)
    project.write(
        "op.get_bind().exec_driver_sql('SELECT * FROM users')",
        "import mudguard, support",
        "with support.raises(mudguard.QueryTimeoutError):",
        "    op.get_context().config.attributes['write']()",
        REBUILD,
    )
    project.upgrade()
    assert posts(db) == [(10, 1), (11, 1)]


def test_offline(db):
    project = Project(db, "test_offline")
    project.config.output_buffer = script = io.StringIO()
    command.upgrade(project.config, "head", sql=True)
    assert "CREATE TABLE posts" in script.getvalue()


def test_orphans(db):
    project = Project(db, "test_orphans")
    db.sql("PRAGMA foreign_keys = OFF; INSERT INTO posts VALUES (12, 99)")
    project.write(REBUILD)
    project.upgrade()
    version = db.sql("SELECT * FROM alembic_version").rows
    project.write('op.execute("INSERT INTO t VALUES (1)")', 'op.execute("DELETE FROM users")')
    with raises(exc.IntegrityError, "3 in 'posts' of 'users'"):
        project.upgrade()
    assert db.sql("SELECT * FROM alembic_version").rows == version
    assert db.sql("SELECT (SELECT count(*) FROM t), count(*) FROM users")[0] == (0, 1)


def test_operations(db):
    """An application's own connection has its foreign keys back afterwards."""
    engine = sa.create_engine(url_of("test_operations"), poolclass=sa.StaticPool)
    models().create_all(engine)
    db.sql(ROWS)

    def rebuild(connection, required):
        with Operations(MigrationContext.configure(connection)).batch_alter_table("users") as batch:
            batch.alter_column("name", nullable=not required)

    for end, required in ("rollback", False), ("commit", True):
        with engine.connect() as connection:
            connection.begin()
            rebuild(connection, True)
            getattr(connection, end)()
            assert is_required(db) == required
            with raises(exc.IntegrityError):
                connection.exec_driver_sql("INSERT INTO posts VALUES (12, 99)")
    with raises(exc.IntegrityError, "posts"), engine.begin() as connection:
        connection.exec_driver_sql("INSERT INTO t VALUES (1)")  # too late to switch them off
        rebuild(connection, False)
    assert is_required(db) and posts(db) == [(10, 1), (11, 1)]


def test_other_drivers(_):
    with sa.create_engine("sqlite://").begin() as connection:
        models().create_all(connection)
        with Operations(MigrationContext.configure(connection)).batch_alter_table("users") as batch:
            batch.alter_column("name", nullable=False)
        assert not sa.inspect(connection).get_columns("users")[1]["nullable"]


if __name__ == "__main__":
    run_tests(globals())
