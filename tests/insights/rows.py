import os
import re
from pathlib import Path

from client import Client

SCHEMA = """
CREATE TABLE t(id INTEGER PRIMARY KEY, k, v);
CREATE INDEX t_k ON t(k);
INSERT INTO t SELECT value, value % 100, value FROM generate_series(1, 1000);
CREATE TABLE log(v);
CREATE TABLE w(id PRIMARY KEY, v) WITHOUT ROWID;
CREATE TRIGGER logged AFTER UPDATE ON t BEGIN INSERT INTO log VALUES (new.v); END
"""


def used(client):
    hours = client.call("GET", "/admin/usage").json
    return [sum(hour[key] for hour in hours) for key in ("rows_read", "rows_written")]


def examples():
    page = (Path(os.environ["ROOT"]) / "docs/usage.md").read_text()
    table = re.findall(r"^\| `(.*?)` \| (\d+) \| (\d+) \|", page, re.MULTILINE)
    assert len(table) >= 10
    table += [
        ("INSERT INTO w VALUES (1, 1), (2, 2); UPDATE w SET v = 3", 2, 4),
        ("INSERT INTO w VALUES (3, 3), (1, 1)", 0, 1),
        ("SELECT DISTINCT v % 7 FROM t ORDER BY 1", 1000, 0),
        ("SELECT id FROM t ORDER BY id DESC LIMIT 3", 3, 0),
    ]
    client = Client()
    client.rows(SCHEMA)
    for sql, *expected in table:
        before = used(client)
        client.sql(sql)
        counted = [after - earlier for after, earlier in zip(used(client), before, strict=True)]
        assert counted == list(map(int, expected)), (sql, counted)

    before = used(client)
    endless = "INSERT INTO log SELECT 1 FROM t a, t b, t c, t d WHERE a.v + b.v + c.v = d.v"
    assert client.sql(endless, timeout_ms=1000).json["error"]["code"] == "DEADLINE_EXCEEDED"
    assert all(after > earlier for after, earlier in zip(used(client), before, strict=True))
