import glob
import os
import subprocess
from pathlib import Path

from client import ENDLESS, Client, in_parallel, wait_until

SHOP = """
CREATE TABLE users(id INTEGER PRIMARY KEY, email TEXT, name TEXT, "order" INT);
CREATE TABLE orders(id INTEGER PRIMARY KEY, user_id INT, state TEXT, made INT, note);
CREATE VIEW open_orders AS SELECT * FROM orders WHERE state = 'open';
CREATE VIRTUAL TABLE docs USING fts5(body);
INSERT INTO users SELECT value, value || '@x', 'n', value FROM generate_series(1, 1000);
INSERT INTO orders SELECT value, value % 1000, 'open', value, 0 FROM generate_series(1, 5000)
"""


def shop():
    client = Client()
    client.rows(SHOP)
    reset(client)
    return client


def reset(client):
    assert client.call("DELETE", "/admin/insights").status == 200


def insights(query=""):
    return {row["sql"]: row for row in Client().call("GET", "/admin/insights" + query).json}


def fingerprint(sql):
    return subprocess.check_output(["mgctl", "fingerprint", sql], text=True).strip()


def no_values():
    client = shop()
    client.call("PATCH", "/admin/tenants/default", {"settings": {"double_quoted_strings": "on"}})
    shapes = {
        "SELECT /* secret */ id FROM users -- secret\n WHERE email='secret' AND id > -7777": (
            "SELECT id FROM users WHERE email=? AND id > ?"
        ),
        "SELECT x'7777', 7777.5e-3, 0x7777, 7_777, true, id - 7777 FROM users WHERE name IS NULL": (
            "SELECT ?, ?, ?, ?, ?, id - ? FROM users WHERE name IS NULL"
        ),
        'SELECT "email" AS "e" FROM "users" u WHERE u."name" = "secret" OR "secret" = "order"': (
            'SELECT "email" AS "e" FROM "users" u WHERE u."name" = ? OR ? = "order"'
        ),
        'WITH unused AS (SELECT "secret") SELECT 1': "WITH unused AS (SELECT ?) SELECT ?",
        "CREATE TABLE d(a DEFAULT secret, b DEFAULT 'secret' NOT NULL)": (
            "CREATE TABLE d(a DEFAULT ?, b DEFAULT ? NOT NULL)"
        ),
        "PRAGMA table_info(secret)": "PRAGMA table_info(?)",
        "SELECT * FROM docs WHERE docs MATCH 'secret'": "SELECT * FROM docs WHERE docs MATCH ?",
    }
    for sql in shapes:
        client.rows(sql)
    assert client.sql("SELECT secret secret secret").status == 400
    client.rows("SELECT 1 FROM users WHERE name = :v", params={"v": "secret"})
    statement = {"stmt": {"sql": "DELETE FROM users WHERE name = 'secret'"}}
    pipeline = {"requests": [{"type": "execute", **statement}, {"type": "close"}]}
    assert client.call("POST", "/v2/pipeline", pipeline).status == 200
    others = {"SELECT ? FROM users WHERE name = ?", "DELETE FROM users WHERE name = ?"}
    found = insights()
    assert set(found) == {*shapes.values(), *others}, set(found)
    for row in found.values():
        texts = str([row["sql"], row["plan"], row["suggested_indexes"]])
        assert "secret" not in texts and "777" not in texts, texts

    tool = {"name": "query", "arguments": {"sql": "SELECT 'secret' AS of_an_agent"}}
    client.call("POST", "/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": tool})
    assert "SELECT ? AS of_an_agent" in insights(), list(insights())

    running = Client()
    live = running.start(f"{ENDLESS} AS telltale WHERE 'secret' NOT NULL")
    shown = wait_until(
        lambda: [q["sql"] for q in client.call("GET", "/admin/queries").json if q["sql"]]
    )
    assert shown[0].endswith("FROM c AS telltale WHERE ? NOT NULL"), shown
    data = os.stat(os.environ["DATA"])
    files = glob.glob(f"/dev/shm/mudguard-{data.st_dev:x}-{data.st_ino:x}-*")
    places = [
        client.call("GET", path).body for path in ("/queries", f"/queries/{live}", "/metrics")
    ]
    for path in [*files, os.environ["LOG"]]:
        try:
            places.append(Path(path).read_bytes())
        except FileNotFoundError:  # a worker has gone
            pass
    assert len(places) > 6 and not any(b"telltale" in place for place in places)


def lists():
    client = shop()
    for n in 1, 2, 7, 3000:
        numbers = ", ".join(str(i - 3) for i in range(n))
        rows = ", ".join(f"('a{i}', {'NULL' if i % 2 else i})" for i in range(n))
        cases = " ".join(f"WHEN {i} THEN 'x{i}'" for i in range(min(n, 50)))
        client.rows(f"SELECT id FROM users WHERE id IN ({numbers}) AND name NOT IN ( 'a' ,'b' )")
        client.rows(f"INSERT INTO orders(state, note) VALUES {rows} RETURNING 1")
        client.rows(
            f"UPDATE users SET name = CASE id {cases} END WHERE (id, name) IN (VALUES {rows})"
        )
    assert {sql: row["calls"] for sql, row in insights().items()} == {
        "SELECT id FROM users WHERE id IN (?) AND name NOT IN (?)": 4,
        "INSERT INTO orders(state, note) VALUES (?, ?) RETURNING ?": 4,
        "UPDATE users SET name = CASE id WHEN ? THEN ? END WHERE (id, name) IN (VALUES (?, ?))": 4,
    }, list(insights())
    assert all(row["fingerprint"] == fingerprint(sql) for sql, row in insights().items())
    different = [
        "IN (a, b)",
        "IN (a, c)",
        "IN (1, a)",
        "IN (1)",
        "IN (SELECT 1, 2)",
        "IN (SELECT 1)",
    ]
    assert len({fingerprint(f"SELECT x {tail}") for tail in different}) == len(different)


def stopped():
    client, running = shop(), Client()
    slow = "SELECT count(*) FROM orders a, orders b, orders c WHERE a.id + b.id + c.id < 0"
    live = running.start(f"SELECT 1; {slow}")
    shape = slow.replace("0", "?")
    row = wait_until(lambda: (row := insights().get(shape)) and row["rows_read"] and row)
    assert (row["calls"], row["running"], row["stopped"]) == (1, 1, 0), row
    client.cancel(live)
    assert running.receive().status != 200
    assert client.sql(slow, timeout_ms=1000).json["error"]["code"] == "DEADLINE_EXCEEDED"
    row = insights()[shape]
    assert (row["calls"], row["running"], row["stopped"], row["errors"]) == (2, 0, 2, 2), row
    assert row["max_ms"] > 100 and "SCAN" in row["plan"], row
    assert insights()["SELECT ?"]["errors"] == 0

    stuck = "SELECT printf('%.*c', 4000000, 'a') LIKE '%' || printf('%.*c', 40000, 'a') || 'b'"
    live = running.start(stuck)
    shape = "SELECT printf(?, ?, ?) LIKE ? || printf(?, ?, ?) || ?"
    wait_until(lambda: shape in insights())
    os.kill(client.live_queries()[live]["pid"], 9)
    assert running.receive().json["error"]["code"] == "WORKER_CRASHED"
    assert (insights()[shape]["calls"], insights()[shape]["stopped"]) == (1, 1)


def advice():
    client = shop()
    cases = {
        "SELECT * FROM users WHERE email = '5@x'": ["users(email)"],
        "SELECT * FROM users u WHERE u.[order] = 5": ['users("order")'],
        "SELECT * FROM users WHERE email LIKE '55%'": ["users(email COLLATE NOCASE)"],
        "SELECT * FROM orders WHERE made > 5 AND user_id = 5": ["orders(user_id, made)"],
        "SELECT * FROM orders WHERE user_id = 5 ORDER BY made": ["orders(user_id, made)"],
        "SELECT * FROM orders ORDER BY made DESC LIMIT 3": ["orders(made)"],
        "SELECT id FROM open_orders": ["orders(state)"],
        "DELETE FROM orders WHERE made = -1": ["orders(made)"],
        "SELECT 1 FROM users u JOIN orders o ON o.user_id = u.id WHERE u.email = '5@x'": [
            "orders(user_id)",
            "users(email)",
        ],
        "SELECT (SELECT count(*) FROM orders WHERE user_id = u.id) FROM users u WHERE id < 3": [
            "orders(user_id)"
        ],
        "SELECT 1 FROM teams t JOIN users u ON u.name = t.name WHERE t.code = 'a'": ["users(name)"],
        "SELECT max(made) FROM orders": ["orders(made)"],
        "DELETE FROM teams WHERE id = 5": ["seats(team)"],
        "INSERT INTO seats(team) VALUES (NULL)": ["orders(note)"],
        "SELECT max(id) FROM orders": [],
        "SELECT * FROM users WHERE id = 5": [],
        "SELECT sum(made) FROM orders": [],
        "SELECT * FROM users WHERE email LIKE '%5'": [],
        "SELECT * FROM orders WHERE made + 1 = 5": [],
    }

    def run(sql):
        client.rows(sql)
        return next(row for row in insights().values() if row["fingerprint"] == fingerprint(sql))

    client.rows("""CREATE TABLE users_email_idx(name_is_taken);
        CREATE TABLE teams(id INTEGER PRIMARY KEY, code TEXT UNIQUE, name TEXT);
        CREATE TABLE seats(team INT REFERENCES teams ON DELETE CASCADE);
        CREATE TRIGGER seated AFTER INSERT ON seats BEGIN
          UPDATE orders SET state = 'closed' WHERE note = new.team; END""")
    for sql, expected in cases.items():
        reset(client)
        before = run(sql)
        advised = before["suggested_indexes"]
        assert sorted(line.split(" ON ")[1][:-1] for line in advised) == expected, before
        if not advised:
            continue
        client.rows("".join(advised))
        assert insights()[before["sql"]]["plan_outdated"]
        after = run(sql)
        assert not after["suggested_indexes"] and not after["plan_outdated"], after
        assert "_idx" in after["plan"] and "_idx" not in before["plan"], after
        client.rows("".join(f"DROP INDEX {line.split()[2]};" for line in advised))


def scoped():
    admin = shop()
    admin.rows("CREATE INDEX by_name ON users(name, email)")
    terms = {"tenant": "default", "role": "read", "deny": ["users.email"]}
    agent = Client(admin.call("POST", "/admin/tokens", terms).json["token"])
    agent.rows("SELECT id FROM users WHERE name = 'x'")
    row = insights()["SELECT id FROM users WHERE name = ?"]
    assert (row["rows_read"], row["plan"]) == (1000, "SCAN users"), row
    assert row["suggested_indexes"] == ["CREATE INDEX users_name_idx ON users(name);"], row


def no_trace():
    client, other = shop(), Client()
    client.open_session()
    client.rows("UPDATE users SET name = 'm' WHERE id <= 3")
    client.rows("UPDATE users SET name = changes() WHERE email = '1@x'")
    assert client.scalar("SELECT name FROM users WHERE id = 1") == "3"

    other.open_session()
    other.rows("BEGIN; DELETE FROM orders WHERE id = 1")
    client.rows("BEGIN DEFERRED")
    waiting = client.start("DELETE FROM orders WHERE made = 2")
    wait_until(lambda: "awaited" in Client().call("GET", "/admin/queries").body.decode())
    other.rows("COMMIT")
    assert client.receive().status == 200, waiting
    assert insights()["DELETE FROM orders WHERE made = ?"]["suggested_indexes"]

    client.rows("COMMIT; BEGIN DEFERRED; SELECT 1 AS reads_nothing")
    other.rows("DELETE FROM orders WHERE id = 3")
    client.rows("DELETE FROM orders WHERE id = 4")


def flood():
    client = shop()
    costly = "SELECT count(*) FROM orders a, users b WHERE a.made + b.id < 0"
    client.rows(costly)
    for turn in range(4):
        client.rows("".join(f"SELECT 1 AS c{turn}_{i}; SELECT 2;" for i in range(200)))
    found = insights("?limit=1000")
    assert 100 < len(found) <= 256 and found[costly.replace("0", "?")]["rows_read"] > 5_000_000
    assert found["SELECT ?"]["calls"] == 800
    client.rows("".join(f"SELECT 1 AS {'w' * 5000}{i};" for i in range(300)))
    texts = [row["sql"] or "" for row in client.call("GET", "/admin/insights?limit=1000").json]
    assert max(map(len, texts)) == 4096 and sum(map(len, texts)) <= 512 << 10
    assert len(insights("?limit=3&sort=calls")) <= 3
    assert next(iter(insights("?sort=calls"))) == "SELECT ?"


def exact():
    def work():
        own = Client()
        for i in range(25):
            own.rows("SELECT name FROM users WHERE id = ?", params=[i + 1])
            own.rows("INSERT INTO orders(note) VALUES (1), (2)")

    client = shop()
    for kept in 1, 1000:
        client.call("PATCH", "/admin/tenants/default", {"settings": {"queries_per_worker": kept}})
        reset(client)
        in_parallel(*[work] * 8)
        keys = "calls", "rows_read", "rows_written", "rows_returned", "errors"
        assert {sql: [row[key] for key in keys] for sql, row in insights().items()} == {
            "SELECT name FROM users WHERE id = ?": [200, 200, 0, 200, 0],
            "INSERT INTO orders(note) VALUES (?)": [200, 0, 400, 0, 0],
        }, insights()


def many_tenants():
    names = [f"t{i}" for i in range(85)]
    Client().call("POST", "/admin/tenants", {"names": names})
    script = "".join(f"SELECT 1 AS {'w' * 4000}{i};" for i in range(100))
    for name in names:
        Client(tenant=name).rows(script)
    counts = [len(insights(f"?tenant={name}")) for name in (names[0], names[20], names[-1])]
    assert counts == [0, 100, 100], counts
