"""Whatever a random script gets the server to store, every way of copying a tenant takes back."""

import os
import random
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

from client import Client, open_file
from daemon import Daemon

TENANTS = 4
ACCEPTED = 60
TYPES = ["", "INT", "TEXT", "VARCHAR(5)", "REAL", "NUMERIC", "BLOB", "ANY"]
VALUES = ["NULL", "false", "true", "0", "-7", "'1'", "' 2 '", "'X'", "'x'", "'{'", "'[1]'", "x'00'"]
VALUES += ["0.1", "2.0", "1e999", "9007199254740993", "-9223372036854775808", "'é'"]
EXPRESSIONS = ["a / 2.0", "a || ''", "a LIKE 'x'", "abs(a)", "json(a)", "a * 0.1", "nullif(a, 0)"]
PRAGMAS = ["", "", "", "ignore_check_constraints", "case_sensitive_like", "legacy_alter_table"]
MODULES = ["fts5(a)", "fts5(a, content='')", "fts5(a, content=t0)", "fts4(a, content=t0)"]
MODULES += ["rtree(id, a, b)"]


class Script:
    """Statements that reach for the corners of what SQLite will store. Many fail."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice

    def name(self, prefix, count=3):
        return f"{prefix}{self.random.randrange(count)}"

    def column(self, name):
        value, expression = self.pick(VALUES), self.pick(EXPRESSIONS)
        rule = self.pick(
            [
                f"DEFAULT {value}",
                f"DEFAULT {value}",
                f"NOT NULL DEFAULT {value}",
                f"AS ({expression})",
                f"AS ({expression}) NOT NULL",
                f"AS ({expression}) STORED",
                f"CHECK ({expression})",
                "COLLATE NOCASE",
                f"REFERENCES {self.name('t')}",
            ]
        )
        return f"{name} {self.pick(TYPES)} {rule}"

    def table(self, name):
        key, options = self.pick([("", ""), ("", "STRICT"), ("PRIMARY KEY", "WITHOUT ROWID")])
        columns = f"a {self.pick(TYPES)} {key}, {self.column('c0')}"
        return f"CREATE TABLE {name}({columns}) {options}"

    def index(self, table):
        term = self.pick(["a", self.name("c", 5), self.name("c", 5), self.pick(EXPRESSIONS)])
        where = self.pick(["", "", f"WHERE {self.pick(EXPRESSIONS)}"])
        unique = self.pick(["", "", "UNIQUE"])
        return f"CREATE {unique} INDEX {self.name('i', 20)} ON {table}({term}) {where}"

    def statement(self):
        table, value, virtual = self.name("t"), self.pick(VALUES), self.name("f")
        term = self.pick(["a", '"text"', "app_function(a)", "b COLLATE app_order"])
        new, index = self.name("d", 99), self.name("j", 99)
        tricky = self.pick(
            ["TEXT DEFAULT false", "REAL DEFAULT 9007199254740993", "AS (a LIKE 'x')"]
        )
        weights = {
            f"ALTER TABLE {table} ADD {new} {tricky}; CREATE INDEX {index} ON {table}({new})": 3,
            f"INSERT OR IGNORE INTO {table}(a) VALUES ('X')": 2,
            self.table(table): 4,
            self.index(table): 5,
            f"ALTER TABLE {table} ADD {self.column(self.name('c', 5))}": 6,
            f"ALTER TABLE {table} DROP {self.name('c', 5)}": 1,
            f"INSERT OR IGNORE INTO {table}(a) VALUES ({value})": 10,
            f"UPDATE {table} SET a = {self.pick(['a', value])} WHERE typeof(a) <> 'text'": 3,
            f"DELETE FROM {table} WHERE a = {value}": 1,
            f"CREATE VIRTUAL TABLE {virtual} USING {self.pick(MODULES)}": 1,
            f"INSERT INTO {virtual}(a) VALUES ({value})": 2,
            f"INSERT INTO {virtual}({virtual}, rowid, a) VALUES ('delete', 1, {value})": 1,
            f"CREATE VIEW {self.name('v')} AS SELECT {term} FROM {table}": 1,
            f"CREATE TRIGGER {self.name('g')} DELETE ON {table} BEGIN SELECT {term}; END": 1,
            self.pick(["ANALYZE", "VACUUM", "PRAGMA user_version = 5"]): 1,
        }
        (sql,) = self.random.choices(list(weights), list(weights.values()))
        pragma = self.pick(PRAGMAS)
        return f"PRAGMA {pragma} = ON; {sql}" if pragma else sql


def contents(db):
    """The schema, and each table's stored values with their types, but for the state's one row."""
    db.text_factory = bytes
    found = {"schema": db.execute("SELECT * FROM sqlite_schema").fetchall()}
    tables = "SELECT name FROM sqlite_schema WHERE type = 'table' AND rootpage > 0"
    for table in {name.decode() for (name,) in db.execute(tables)} - {"sqlite_mg_state"}:
        stored = f"SELECT group_concat(name) FROM pragma_table_xinfo('{table}') WHERE hidden <> 2"
        columns = db.execute(stored).fetchone()[0].decode()
        found[table] = repr(db.execute(f"SELECT {columns} FROM {table} NOT INDEXED").fetchall())
    return found


def contents_at(path):
    with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as db:
        return contents(db)


def mgctl(*arguments):
    done = subprocess.run(["mgctl", *arguments], capture_output=True, text=True, check=False)
    assert done.returncode == 0, (arguments, done.stderr)


def fill(name, script):
    client, accepted = Client(tenant=name), 0
    client.open_session()
    while accepted < ACCEPTED:
        sql = script.statement()
        if client.sql(sql).status == 200:
            accepted += 1
            print(f"{sql};")
        client.rows("; ".join(f"PRAGMA {pragma} = OFF" for pragma in PRAGMAS if pragma))
    client.rows("CREATE TABLE keyed(a)", idempotency_key="k")
    with open_file(name) as db:
        return contents(db)


def round_trips(seed):
    data = os.environ["DATA"]
    other, backup = f"{data}-other", f"{data}.sqlite"
    with Daemon():
        mgctl("sql", other, "SELECT 1")
        for number in range(TENANTS):
            name, copy = f"t{number}", f"copy{number}"
            print(f"-- tenant {name}")
            mgctl("tenant", "create", data, name)
            stored = fill(name, Script(f"{seed}/{number}"))
            mgctl("tenant", "backup", data, name, backup, "--force")
            mgctl("tenant", "import", data, copy, backup, "foreign_keys=on")
            mgctl("tenant", "restore", data, name, backup, "--yes")
            mgctl("tenant", "move", data, name, other)
            assert contents_at(backup) == stored
            assert contents_at(Path(data, "tenants", copy, "db.sqlite")) == stored
            assert contents_at(Path(other, "tenants", name, "db.sqlite")) == stored
            check = Client().call("POST", f"/admin/tenants/{copy}/check")
            assert check.status == 200, check
