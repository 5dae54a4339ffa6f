"""Credentials with allow and deny."""

import os
import re
import subprocess
from pathlib import Path

from client import Client, file_rows

SCHEMA = """
CREATE TABLE users(id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT,
  hint AS (substr("secret", 1, 1)), secret TEXT UNIQUE, org INT,
  size AS (length(hint)) STORED, loud AS (upper(name)));
CREATE INDEX by_org ON users(org, secret);
CREATE INDEX by_name ON users(name);
CREATE INDEX by_lower ON users(name, lower(secret));
CREATE INDEX weak ON users(org) WHERE secret < 'm';
CREATE TABLE pins(pin INT, card TEXT PRIMARY KEY, bank TEXT) WITHOUT ROWID;
CREATE TABLE vault(id INTEGER PRIMARY KEY, gold TEXT);
CREATE TABLE orders(id INTEGER PRIMARY KEY AUTOINCREMENT,
  user REFERENCES users, box REFERENCES vault, note);
CREATE TABLE guess(secret, gold, pin, rootpage, seq, body);
CREATE VIEW names AS SELECT id, name FROM users;
CREATE VIEW everything AS SELECT * FROM users;
CREATE VIEW matches AS SELECT name FROM users JOIN guess USING (secret);
CREATE VIRTUAL TABLE by_text USING fts5(name, content=users, content_rowid=id);
CREATE VIRTUAL TABLE by_secret USING fts5(secret, content='users');
CREATE VIRTUAL TABLE old_secret USING fts4(content="users");
CREATE VIRTUAL TABLE words USING fts5vocab(by_secret, row);
CREATE VIRTUAL TABLE diary USING fts5(body);
CREATE VIRTUAL TABLE fed USING fts5(body);
CREATE VIRTUAL TABLE places USING rtree(id, x0, x1);
CREATE TRIGGER feed AFTER INSERT ON vault BEGIN INSERT INTO fed VALUES (new.gold); END;
"""
ROWS = """
INSERT INTO users(name, secret, org)
  VALUES ('ann', 'zebra', 1), ('bob', 'apple', 1), ('cy', 'mole', 2);
INSERT INTO pins VALUES (4242, 'visa', 'north');
INSERT INTO vault VALUES (1, 'zebra');
INSERT INTO guess VALUES ('zebra', 'zebra', 4242, 2, 3, 'zebra');
INSERT INTO diary VALUES ('zebra');
INSERT INTO places VALUES (1, 2, 3);
INSERT INTO by_text(by_text) VALUES ('rebuild');
INSERT INTO by_secret(by_secret) VALUES ('rebuild');
ANALYZE;
"""
DENY = ["users.secret", "pins.pin", "vault", "diary"]


def scoped(tenant="default", role="write", **terms):
    made = Client().call("POST", "/admin/tokens", {"tenant": tenant, "role": role, **terms})
    assert made.status == 201, made
    return Client(made.json["token"])


def shop(**terms):
    admin = Client()
    admin.rows(SCHEMA + ROWS)
    return admin, scoped(**(terms or {"deny": DENY}))


def values(client, sql, **options):
    return [tuple(row.values()) for row in client.rows(sql, **options)]


def refused(client, sql, words="", **options):
    answer = client.sql(sql, **options)
    assert answer.status != 200, (sql, answer.body)
    error = answer.json["error"]
    assert error["code"] == "NOT_AUTHORIZED" and words in error["message"], (sql, error)


def reads():
    _, agent = shop()
    for sql, words in {
        "SELECT secret FROM users": "column users.secret",
        "SELECT * FROM users": "name the columns that you need",
        "SELECT id FROM main.USERS ORDER BY SECRET": "users.secret",
        "SELECT hint FROM users": "users.hint",
        "SELECT size FROM users": "users.size",
        "SELECT name FROM users JOIN guess USING (secret)": "users",
        "SELECT 1 FROM guess NATURAL JOIN users": "users",
        "SELECT secret FROM guess FULL JOIN users USING (secret)": "users",
        "SELECT 1 FROM users a JOIN users b USING (hint)": "users",
        "SELECT 1 FROM pins NATURAL JOIN guess": "pins.pin",
        "SELECT 1 FROM guess NATURAL JOIN vault": "table vault",
        "SELECT count(*) FROM vault": "table vault",
        "SELECT 1 IN (SELECT rowid FROM vault)": "table vault",
        "SELECT name FROM everything": "which everything uses",
        "SELECT * FROM matches": "users",
        "WITH names AS (SELECT secret FROM users) SELECT * FROM names": "users.secret",
        "SELECT rowid FROM by_secret('zebra')": "denied data of users",
        "SELECT rowid FROM old_secret": "denied data of users",
        "SELECT term FROM words": "denied data of by_secret",
        "SELECT * FROM fed": "denied data of vault",
        "SELECT block FROM by_secret_data": "rows of by_secret",
        "SELECT * FROM diary_content": "rows of diary",
        "SELECT 1 FROM guess NATURAL JOIN diary": "table diary",
        "SELECT * FROM sqlite_stat1": "every table",
        "SELECT * FROM sqlite_sequence": "every table",
        "SELECT 1 FROM guess NATURAL JOIN sqlite_sequence": "every table",
        "SELECT 1 FROM guess NATURAL JOIN sqlite_schema": "rootpage",
        "SELECT * FROM dbstat": "dbstat",
        "SELECT rtreecheck('places')": "rtreecheck",
        "SELECT * FROM pragma_page_count": "page_count",
        "PRAGMA integrity_check": "every table",
        "PRAGMA foreign_key_check": "every table",
        "EXPLAIN SELECT 1": "use EXPLAIN QUERY PLAN",
        "EXPLAIN QUERY PLAN SELECT 1 FROM vault": "table vault",
        "CREATE TEMP TABLE t AS SELECT * FROM vault": "table vault",
        "CREATE TEMP VIEW v AS SELECT secret FROM users; SELECT * FROM v": "users.secret",
        "CREATE TEMP TABLE t(pin INT, card TEXT PRIMARY KEY, bank TEXT) WITHOUT ROWID;"
        " INSERT INTO t SELECT * FROM pins": "pins",
        "CREATE VIRTUAL TABLE temp.v USING fts5vocab(main, diary, row)": "VIRTUAL",
        "CREATE TEMP TRIGGER t AFTER UPDATE ON users BEGIN SELECT 1; END": "TRIGGER",
    }.items():
        refused(agent, sql, words)
    for sql, rows in {
        "SELECT id FROM users WHERE org = 1": [(1,), (2,)],
        "SELECT count(*) FROM users": [(3,)],
        "SELECT loud FROM users WHERE name = 'cy'": [("CY",)],
        "SELECT 2 IN (SELECT org FROM users), 7 NOT IN (SELECT org FROM users)": [(1, 1)],
        "SELECT name FROM names NATURAL JOIN users WHERE id = 2": [("bob",)],
        "SELECT card, bank FROM pins": [("visa", "north")],
        "SELECT name FROM by_text('bob')": [("bob",)],
        "SELECT x1 FROM places": [(3,)],
        "SELECT value FROM json_each('[5]')": [(5,)],
        "SELECT rootpage FROM sqlite_schema WHERE name = 'vault'": [(None,)],
        "CREATE TEMP TABLE vault AS SELECT name FROM users; SELECT count(*) FROM vault": [(3,)],
    }.items():
        assert values(agent, sql) == rows, sql
    assert (
        "by_name"
        in agent.rows("EXPLAIN QUERY PLAN SELECT 1 FROM users WHERE name = 'a'")[0]["detail"]
    )


def may_read():
    admin, agent = shop()
    tables = "SELECT name FROM pragma_table_list WHERE schema = 'main' AND type <> 'shadow'"
    seen = {name for (name,) in values(agent, tables + " AND mg_may_read(name)")}
    assert seen == {"users", "pins", "orders", "guess", "names", "by_text", "places"}, seen
    columns = "SELECT name FROM pragma_table_xinfo('users') WHERE mg_may_read('users', name)"
    assert values(agent, columns) == [("id",), ("name",), ("org",), ("loud",)]
    indexes = "SELECT name FROM pragma_index_list('users') WHERE mg_may_read(name)"
    assert values(agent, indexes) == [("by_name",)]
    assert len(values(admin, columns)) == 7


def allow_lists():
    _, agent = shop(
        allow=["users.id", "users.name", "orders", "pins.bank", "guess"], deny=["guess.pin"]
    )
    assert values(agent, "SELECT name FROM users WHERE rowid = 1") == [("ann",)]
    assert values(agent, "SELECT * FROM orders") == []
    assert values(agent, "SELECT seq FROM guess") == [(3,)]
    refused(agent, "SELECT pin FROM guess", "guess.pin")
    refused(agent, "SELECT org FROM users", "users.org")
    refused(agent, "SELECT count(*) FROM names", "view names")
    refused(agent, "SELECT bank FROM pins", "order of its key card")
    refused(scoped(deny=["users.id"]), "SELECT rowid FROM users", "order of its key id")
    refused(scoped(deny=["names.name"]), "SELECT id FROM names", "cannot be kept apart")
    refused(scoped(allow=["names"]), "SELECT id FROM names", "table users, which names uses")
    assert values(scoped(allow=["by_text", "users"]), "SELECT rowid FROM by_text('cy')") == [(3,)]
    assert values(scoped(allow=["places"]), "SELECT id FROM places") == [(1,)]
    refused(scoped(deny=["user.secret"]), "SELECT 1 FROM orders", "names the table user,")
    refused(scoped(deny=["users.secrets"]), "SELECT id FROM users", "no column secrets")
    Client().rows('CREATE TABLE "a.b"(x, "c""d", e AS ("c""d"))')
    odd = scoped(deny=['"a.b"."c""d"'])
    assert values(odd, 'SELECT x FROM "a.b"') == []
    refused(odd, 'SELECT e FROM "a.b"', "a.b.e")


def writes():
    admin, agent = shop()
    admin.rows("""
        CREATE TABLE log(line); CREATE TABLE bell(x); CREATE TABLE safe(x);
        CREATE TRIGGER ring AFTER INSERT ON bell BEGIN
          INSERT INTO log SELECT name FROM users NATURAL JOIN guess; END;
        CREATE TRIGGER lock AFTER INSERT ON safe BEGIN DELETE FROM vault; END;
        CREATE TRIGGER tell AFTER UPDATE OF bank ON pins BEGIN
          INSERT INTO log VALUES (old.pin); END;
        ALTER TABLE vault ADD owner REFERENCES orders ON DELETE CASCADE""")
    for sql, words in {
        "UPDATE users SET secret = 'x'": "users.secret",
        "UPDATE users SET name = secret": "users.secret",
        "UPDATE users SET name = 'x' WHERE secret > 'm'": "users.secret",
        "UPDATE users SET org = 1 RETURNING secret": "users.secret",
        "UPDATE users SET org = 1 RETURNING users.'hint'": "users.hint",
        "UPDATE users SET org = 1 RETURNING id, *": "RETURNING *",
        "UPDATE guess SET seq = 0 FROM users JOIN guess g USING (secret)": "users",
        "INSERT INTO users(id) VALUES (1) ON CONFLICT DO UPDATE SET name = secret": "users.secret",
        "INSERT INTO users(id) VALUES (1) ON CONFLICT DO UPDATE SET org = 1"
        " RETURNING [secret]": "users.secret",
        "INSERT INTO main.users AS u (name, 'secret') VALUES ('x', 'zebra')": "users.secret",
        "INSERT INTO pins VALUES (1, 'a', 'b')": "name those that you set",
        "REPLACE INTO users(id) VALUES (1)": "delete or replace",
        "UPDATE OR REPLACE users SET id = 1": "delete or replace",
        "DELETE FROM users": "delete or replace",
        "DELETE FROM vault": "table vault",
        "DELETE FROM orders": "table vault",
        "DELETE FROM diary": "table diary",
        "DELETE FROM sqlite_sequence": "sqlite_sequence",
        "INSERT INTO orders(note) SELECT 1 FROM guess NATURAL JOIN sqlite_sequence": "every",
        "INSERT INTO orders(box, note) SELECT 1, gold FROM vault": "table vault",
        "INSERT INTO bell VALUES (1)": "users",
        "INSERT INTO safe VALUES (1)": "vault, which lock uses",
        "UPDATE pins SET bank = 'south'": "pins.pin, which tell uses",
        "ALTER TABLE users RENAME secret TO open": "only rows",
        "CREATE TABLE copy(x)": "only rows",
        "CREATE INDEX i ON users(secret)": "only rows",
    }.items():
        refused(agent, sql, words)
    assert values(
        agent,
        "UPDATE users SET name = replace(name, 'a', 'A'), org = 2 * org"
        " WHERE org = 1 RETURNING name AS secret",
    ) == [("Ann",), ("bob",)]
    agent.rows(
        "INSERT INTO users(id, name) VALUES (3, 'cyd'), (4, 'di')"
        " ON CONFLICT(id) DO UPDATE SET name = excluded.name"
    )
    agent.rows("INSERT INTO orders(user, box) VALUES (1, 1); INSERT INTO places VALUES (2, 3, 4)")
    assert (
        agent.sql("INSERT INTO orders(box) VALUES (9)").json["error"]["code"] == "CONSTRAINT_FAILED"
    )
    assert values(admin, "SELECT name, secret FROM users ORDER BY id") == [
        ("Ann", "zebra"),
        ("bob", "apple"),
        ("cyd", "mole"),
        ("di", None),
    ]
    assert values(admin, "SELECT (SELECT count(*) FROM log), count(*) FROM vault") == [(0, 1)]
    assert admin.scalar("PRAGMA integrity_check(users)") == "ok"


def replaces():
    admin = Client()
    admin.rows("""
        CREATE TABLE a(id INTEGER PRIMARY KEY, name, secret);
        CREATE TABLE b(name UNIQUE ON CONFLICT REPLACE, note, secret);
        CREATE TABLE c(name PRIMARY KEY, secret) WITHOUT ROWID;
        CREATE TABLE cache(k PRIMARY KEY); CREATE TABLE bell(x); CREATE TABLE knob(x);
        CREATE TRIGGER ring AFTER INSERT ON bell BEGIN UPDATE OR REPLACE a SET id = 1; END;
        CREATE TRIGGER turn AFTER INSERT ON knob BEGIN
          REPLACE INTO cache VALUES (1); UPDATE a SET id = id + 10; END;
        INSERT INTO a VALUES (1, 'ann', 1), (2, 'bob', 2); INSERT INTO b VALUES ('ann', 0, 1)""")
    agent = scoped(deny=["a.secret", "b.secret", "c.secret"])
    for sql in (
        "INSERT INTO bell VALUES (1)",
        "INSERT OR REPLACE INTO knob VALUES (1)",
        "REPLACE INTO a(id) VALUES (1)",
        "INSERT INTO b(name) VALUES ('ann')",
        "UPDATE b SET name = 'ann'",
        "REPLACE INTO c(name) VALUES ('ann')",
        "UPDATE OR REPLACE c SET name = 'ann'",
    ):
        refused(agent, sql, "delete or replace")
    agent.rows("INSERT INTO knob VALUES (1); UPDATE b SET note = 1; UPDATE c SET name = 'x'")
    assert values(admin, "SELECT a.id, a.secret, note FROM a, b") == [(11, 1, 1), (12, 2, 1)]


def fed_by_triggers():
    admin, agent = shop()
    for number, (query, closed) in enumerate(
        [
            ("SELECT secret, 1, 2 FROM users WHERE id = new.seq", True),
            ("SELECT 1, 2, gold FROM guess g JOIN main.vault USING (gold)", True),
            ("SELECT * FROM pins", True),
            ("SELECT card, 1, 2 FROM pins NATURAL JOIN guess", True),
            ("SELECT hint, 1, 2 FROM everything", True),
            ("SELECT name, count(*), 2 * 3 FROM users", False),
            ("SELECT name, 1, 2 FROM names", False),
        ]
    ):
        admin.rows(f"""CREATE VIRTUAL TABLE f{number} USING fts5(a, b, c);
            CREATE TRIGGER t{number} AFTER INSERT ON guess BEGIN
              DELETE FROM vault; INSERT INTO f{number} {query}; END""")
        if closed:
            refused(agent, f"SELECT * FROM f{number}", "denied data of")
        else:
            assert values(agent, f"SELECT * FROM f{number}") == [], query


def stale_indexes():
    admin = Client()
    admin.rows("""
        CREATE TABLE users(id INTEGER PRIMARY KEY, name, secret, loud AS (upper(secret)));
        INSERT INTO users VALUES (1, 'ann', 'zebra')""")
    for column in "name", "secret", "loud":
        admin.rows(f"""CREATE VIRTUAL TABLE {column}5 USING fts5({column}, content=users);
            CREATE VIRTUAL TABLE {column}4 USING fts4({column}, content=users);
            INSERT INTO {column}5({column}5) VALUES ('rebuild');
            INSERT INTO {column}4({column}4) VALUES ('rebuild');
            CREATE VIRTUAL TABLE {column}5_words USING fts5vocab({column}5, row);
            CREATE VIRTUAL TABLE {column}4_words USING fts4aux({column}4)""")
    agent = scoped(deny=["users.secret"])
    admin.rows("ALTER TABLE users RENAME secret TO pw; ALTER TABLE users DROP loud")
    for index in "secret5", "secret4", "loud5", "loud4":
        assert admin.scalar(f"SELECT DISTINCT term FROM {index}_words") == "zebra"
        refused(agent, f"SELECT term FROM {index}_words", f"denied data of {index}")
        refused(agent, f"SELECT rowid FROM {index} WHERE {index} MATCH 'z*'", "data of users")
    refused(agent, "SELECT block FROM secret5_data", "rows of secret5")
    for index in "name5", "name4":
        assert values(agent, f"SELECT * FROM {index} WHERE {index} MATCH 'a*'") == [("ann",)]


def renames():
    admin = Client()
    admin.rows(
        "CREATE TABLE users(id INTEGER PRIMARY KEY, name, secret);"
        " INSERT INTO users VALUES (1, 'ann', 'zebra')"
    )
    agent = scoped(deny=["users.secret"])
    agent.open_session()

    def only_names(table):
        assert values(agent, f"SELECT name FROM {table}") == [("ann",)]
        refused(agent, f"SELECT * FROM {table}", "column")

    only_names("users")
    admin.rows("ALTER TABLE users RENAME COLUMN secret TO 'pw'; ALTER TABLE users ADD secret")
    only_names("users")
    refused(agent, "SELECT pw FROM users", "users.pw")
    admin.rows(
        "ALTER TABLE main.users RENAME TO [old users];"
        " CREATE TABLE users(id INTEGER PRIMARY KEY, pw, name)"
    )
    refused(agent, 'SELECT pw FROM "old users"', "old users.pw")
    admin.rows('INSERT INTO users SELECT id, pw, name FROM "old users"; DROP TABLE "old users"')
    only_names("users")
    assert values(scoped(deny=["users.name"]), "SELECT pw FROM users") == [("zebra",)]
    admin.rows(
        "CREATE TABLE new(name, hash); INSERT INTO new SELECT name, pw FROM users;"
        " DROP TABLE users; ALTER TABLE new RENAME TO users",
        atomic=True,
    )
    only_names("users")
    refused(agent, "SELECT hash FROM users", "users.hash")
    admin.rows(
        "CREATE TABLE people(name, hash); INSERT INTO people SELECT * FROM users; DROP TABLE users"
    )
    refused(agent, "SELECT hash FROM people", "names the table users")


def moved_values():
    admin = Client()
    admin.rows("""
        CREATE TABLE users(id INTEGER PRIMARY KEY, name, secret, loud AS (upper(secret)),
          louder AS (loud || '!'));
        CREATE VIEW other AS SELECT name AS secret, secret AS name FROM users;
        INSERT INTO users VALUES (1, 'ann', 'zebra')""")
    agent = scoped(deny=["users.secret"])

    def readable(table):
        columns = f"SELECT name FROM pragma_table_info('{table}')"
        names = [name for (name,) in values(agent, f"{columns} WHERE mg_may_read('{table}', name)")]
        for name in names:
            assert b"zebra" not in agent.sql(f'SELECT "{name}" FROM {table}').body.lower(), name
        return " ".join(names)

    wide = "CREATE TABLE {t}(name, g AS (1), old, secret, more);"
    for number, (sql, names) in enumerate(
        [
            (wide + "INSERT INTO {t}(name, old) SELECT name, secret FROM users", "name more"),
            (wide + "REPLACE INTO {t} SELECT name, hex(secret), 1, name FROM users", "name more"),
            (
                wide + "WITH x AS (SELECT secret s, name n FROM users) INSERT OR REPLACE"
                " INTO main.{t} AS t (more, name) SELECT * FROM x RETURNING 1",
                "name old",
            ),
            (
                wide + "INSERT INTO {t}(old) SELECT s || '' FROM (SELECT secret s FROM users)",
                "name more",
            ),
            (
                wide + "INSERT INTO {t}(old) SELECT secret FROM users UNION SELECT 1 -- x",
                "name more",
            ),
            (
                "CREATE TABLE {t} AS SELECT 0 n, *, json_array(secret) j, 2 * id k FROM users",
                "n id name k",
            ),
            ("CREATE TABLE {t} AS SELECT a.secret, b.secret, a.id FROM users a, users b", "id"),
            (
                "CREATE TABLE {t} AS SELECT rowid AS n, (SELECT max(secret) FROM users) FROM users",
                "n",
            ),
            ("CREATE TABLE {t} AS SELECT id, louder FROM users", "id"),
            ("CREATE TABLE {t} AS SELECT name, 1 AS n FROM other", "n"),
            ("CREATE TABLE {t} AS SELECT old AS older, name FROM t0", "name"),
        ]
    ):
        admin.rows(sql.format(t=f"t{number}"))
        assert readable(f"t{number}") == names, sql
    admin.rows("DROP VIEW other; DROP TABLE users; ALTER TABLE t0 RENAME TO users")
    assert readable("users") == "name more"
    admin.rows("""CREATE TABLE plain(old); CREATE TABLE t0(old);
        INSERT INTO t0 SELECT old FROM plain; DROP TABLE plain; ALTER TABLE t0 RENAME TO plain""")
    assert readable("plain") == "old"


def migrate(sql):
    folder = Path(os.environ["BATS_TEST_TMPDIR"], "migrations")
    folder.mkdir(exist_ok=True)
    (folder / f"{len(list(folder.iterdir())) + 1}_step.sql").write_text(sql)
    command = ["mgctl", "migrate", "up", os.environ["DATA"], folder, "--tenant", "default"]
    subprocess.run(command, check=True)


# Each leaves the values of U.secret in the column pw of U or N, and keeps the name readable.
NEW = "CREATE TABLE N(id INTEGER PRIMARY KEY, name, pw);"
REBUILDS = [
    """CREATE TEMP TABLE b AS SELECT * FROM U; DROP TABLE U;
    CREATE TABLE U(id INTEGER PRIMARY KEY, name, pw, secret);
    INSERT INTO U(id, name, pw) SELECT id, name, secret FROM b; DROP TABLE b""",
    NEW
    + """CREATE TEMPORARY TABLE b(i, n, s); INSERT INTO b SELECT id, name, secret FROM U WHERE id;
    ALTER TABLE b RENAME s TO t; ALTER TABLE b RENAME TO c; CREATE TABLE temp.b AS SELECT * FROM c;
    INSERT INTO N SELECT * FROM b; DROP TABLE b; DROP TABLE c; UPDATE U SET secret = NULL""",
    NEW
    + """CREATE TEMP TABLE b AS SELECT id, secret AS name FROM U; DROP TABLE b;
    CREATE TEMP TABLE b AS SELECT id, name, loud FROM U; SAVEPOINT s; DROP TABLE b; ROLLBACK TO s;
    RELEASE s; INSERT INTO N SELECT * FROM b; DROP TABLE b""",
    NEW
    + """INSERT INTO N SELECT id, name, secret FROM U WHERE id <= 1;
    INSERT INTO N SELECT id, name, secret FROM U WHERE id > 1; DELETE FROM U""",
    NEW
    + """INSERT INTO N SELECT id, trim(name), trim(secret) FROM U
    WHERE id NOT IN (SELECT id FROM N) LIMIT 9 ON CONFLICT DO UPDATE SET pw = excluded.pw""",
    """CREATE TABLE N(id INTEGER PRIMARY KEY, name, pw, tried); INSERT INTO N(id) VALUES (1);
    INSERT INTO N(id, name, tried) SELECT id, name, secret FROM U WHERE true
    ON CONFLICT DO UPDATE SET name = excluded.name, pw = "excluded".tried""",
    """CREATE TABLE N(id INTEGER PRIMARY KEY, name, pw, secret, loud AS (upper(secret)));
    INSERT INTO N(id) VALUES (1); INSERT INTO N(id, name, secret) SELECT id, name, secret FROM U
    LIMIT 9 ON CONFLICT DO UPDATE SET name = excluded.name, pw = excluded.loud""",
    NEW
    + """CREATE TEMP TABLE b(secret); INSERT INTO N SELECT id, name, secret
    FROM b FULL JOIN U USING (secret) WHERE true; DROP TABLE b""",
    NEW
    + """CREATE TEMP TABLE b(secret);
    CREATE TEMP VIEW v AS SELECT secret AS s FROM b NATURAL FULL JOIN U;
    INSERT INTO N SELECT 1, 'ann', s FROM v WHERE true; DROP VIEW v; DROP TABLE b""",
    """ALTER TABLE U ADD pw; UPDATE U SET pw = secret WHERE pw IS NULL;
    UPDATE U SET secret = NULL""",
    "ALTER TABLE U ADD pw; UPDATE U SET (pw) = (SELECT lower(loud))",
    NEW
    + """INSERT INTO N VALUES (1, 'ann', 0);
    UPDATE N SET pw = (SELECT secret FROM U WHERE U.id = N.id)""",
    NEW
    + """INSERT INTO N VALUES (1, 'ann', 0);
    UPDATE N SET pw = o.s FROM (SELECT id, secret AS s FROM U) o WHERE o.id = N.id""",
    """ALTER TABLE U ADD pw; WITH x AS (SELECT secret AS s FROM U)
    UPDATE U SET pw = (SELECT s || '' FROM x)""",
    NEW
    + """INSERT INTO N SELECT U.id, name, j.value FROM U, json_each(json_array(secret)) j
    WHERE U.id > 0""",
    NEW
    + """CREATE TEMP VIEW v AS SELECT name AS s FROM U WHERE 0 UNION SELECT secret FROM U
    UNION SELECT name FROM U WHERE 0; INSERT INTO N(pw) SELECT s FROM v WHERE 1; DROP VIEW v;
    UPDATE N SET name = 'ann'""",
    NEW
    + """CREATE TEMP VIEW v AS SELECT secret AS s FROM U EXCEPT SELECT name FROM U;
    INSERT INTO N(pw) SELECT s FROM v WHERE 1; DROP VIEW v; UPDATE N SET name = 'ann'""",
    NEW
    + """INSERT INTO N(pw) SELECT * FROM (VALUES ((SELECT secret FROM U)), ((SELECT name FROM U)))
    WHERE column1 != 'ann'; UPDATE N SET name = 'ann'""",
    NEW
    + """WITH map(old, new) AS (VALUES ('x', NULL), ('y', 'z'))
    INSERT INTO N SELECT id, name, secret FROM U LEFT JOIN map ON old = name WHERE 1""",
    """ALTER TABLE U ADD pw; ALTER TABLE U RENAME secret TO x; ALTER TABLE U RENAME pw TO secret;
    ALTER TABLE U RENAME x TO pw""",
    NEW
    + """INSERT INTO N SELECT id, name, secret FROM U WHERE 1; ALTER TABLE U RENAME TO x;
    ALTER TABLE N RENAME TO U; ALTER TABLE x RENAME TO N""",
]


def rebuilds():
    admin = Client()
    cases = [(sql, run) for sql in REBUILDS for run in (admin.rows, migrate)]
    table = """CREATE TABLE u{0}(id INTEGER PRIMARY KEY, name, secret, loud AS (upper(secret)));
        INSERT INTO u{0} VALUES (1, 'ann', 'zebra');"""
    migrate("".join(map(table.format, range(len(cases)))))
    agent = scoped(deny=[f"u{n}.secret" for n in range(len(cases))])
    for n, (sql, run) in enumerate(cases):
        run(re.sub(r"\b[UN]\b", lambda name, n=n: f"{name[0].lower()}{n}", sql))
        table = f"n{n}" if "N(" in sql and "N RENAME" not in sql else f"u{n}"
        assert admin.scalar(f"SELECT lower(pw) FROM {table}") == "zebra", sql
        refused(agent, f"SELECT pw FROM {table}", f"{table}.pw")
        assert values(agent, f"SELECT name FROM {table}") == [("ann",)], sql


def backfills():
    admin = Client()
    admin.rows("""CREATE TABLE users(id INTEGER PRIMARY KEY, secret, pw, seen, spare);
        CREATE TABLE new(id INTEGER PRIMARY KEY, secret); CREATE TABLE logins(user, at);
        INSERT INTO users(secret) VALUES ('zebra'); UPDATE users SET spare = id""")
    assert file_rows("SELECT 1 FROM sqlite_schema WHERE name = 'sqlite_mg_lineage'") == []
    agent, app = scoped(deny=["users.secret"]), scoped(role="data")
    agent.open_session()

    def log_in():
        app.rows("UPDATE users SET seen = id, spare = pw WHERE secret = ?", params=["zebra"])
        app.rows("INSERT INTO logins SELECT id, 7 FROM users WHERE secret = ?", params=["zebra"])
        return file_rows("SELECT count(*) FROM sqlite_mg_lineage")

    assert [log_in() for _ in range(5)][2:] == [log_in()] * 3
    assert values(agent, "SELECT DISTINCT seen, spare, user, at FROM users, logins") == [
        (1, None, 1, 7)
    ]
    app.rows("INSERT INTO new SELECT id, secret FROM users WHERE id > ?", params=[0])
    refused(agent, "SELECT secret FROM new", "new.secret")
    app.rows("UPDATE users SET pw = secret WHERE id > ?", params=[0])
    refused(agent, "SELECT pw FROM users", "users.pw")
    log_in()
    refused(agent, "SELECT spare FROM users", "users.spare")

    admin.rows("CREATE TABLE past(a, b, c, d, e, n); INSERT INTO past(n) VALUES (1)")
    for _ in range(5):
        app.rows("UPDATE past SET e = d, d = c, c = b, b = a, a = (SELECT secret FROM users)")
    assert admin.scalar("SELECT e FROM past") == "zebra"
    for _ in range(2):  # as the last steps, and before a new one
        refused(agent, "SELECT e FROM past", "past.e")
        app.rows("UPDATE past SET a = n")
    assert values(agent, "SELECT n FROM past") == [(1,)]


def copies():
    admin = Client()
    migrate("""
        CREATE TABLE vault(id INTEGER PRIMARY KEY); INSERT INTO vault VALUES (1);
        CREATE TABLE orders(box REFERENCES vault); INSERT INTO orders VALUES (1);
        CREATE TABLE users(id INTEGER PRIMARY KEY, name, secret);
        INSERT INTO users SELECT value, 'ann', 'zebra' FROM generate_series(1, 5000);""")
    agent = scoped(deny=["users.secret", "vault"])
    migrate("""ALTER TABLE users ADD hash; ALTER TABLE users ADD loud;
        -- mg:batch users
        UPDATE users SET hash = hex(secret) WHERE rowid BETWEEN :first AND :last;
        UPDATE users SET loud = upper(name);
        INSERT INTO vault DEFAULT VALUES RETURNING (SELECT 1 FROM orders WHERE box);
        DELETE FROM vault WHERE id > 1;""")
    refused(agent, "SELECT hash FROM users", "users.hash")
    migrate(
        "CREATE TABLE tmp(id INTEGER PRIMARY KEY, name, secret, hash, loud);"
        " INSERT INTO tmp SELECT * FROM users;"
    )
    refused(agent, "SELECT secret FROM tmp", "tmp.secret")
    refused(agent, "SELECT hash FROM tmp", "tmp.hash")
    migrate("""DROP TABLE users; ALTER TABLE tmp RENAME TO users;
        CREATE TABLE tmp(box NOT NULL REFERENCES vault); INSERT INTO tmp SELECT box FROM orders;
        DROP TABLE orders; ALTER TABLE tmp RENAME TO orders;""")
    assert values(agent, "SELECT DISTINCT loud, box FROM users, orders") == [("ANN", 1)]
    refused(agent, "SELECT hash FROM users", "users.hash")
    admin.rows(
        "CREATE TABLE spare AS SELECT name, secret AS word FROM users;"
        " CREATE TABLE boxes AS SELECT * FROM vault"
    )
    refused(agent, "SELECT word FROM spare", "spare.word")
    refused(agent, "SELECT count(*) FROM boxes", "has had denied rows")
    admin.rows("CREATE TABLE new_users(name, secret)")
    filled = "INSERT INTO new_users SELECT name, secret FROM users; SELECT changes()"
    assert admin.scalar(filled) == 5000
    refused(agent, "SELECT secret FROM new_users", "new_users.secret")
    assert values(agent, "SELECT DISTINCT name FROM new_users") == [("ann",)]
    assert values(scoped(deny=["users.secret"]), "SELECT count(*) FROM boxes") == [(1,)]
    of_batch = "to_table = 'users' AND CAST(to_columns AS TEXT) LIKE 'hash%'"
    assert file_rows(f"SELECT count(*) FROM sqlite_mg_lineage WHERE {of_batch}") == [(2,)]

    backup = Path(os.environ["BATS_TEST_TMPDIR"], "backup")
    for verb in ["backup"], ["restore", "--yes"]:
        subprocess.run(
            ["mgctl", "tenant", *verb, os.environ["DATA"], "default", backup], check=True
        )
    refused(agent, "SELECT hash FROM users", "users.hash")


def hrana(client, sql, **headers):
    requests = [{"type": "execute", "stmt": {"sql": sql}}, {"type": "close"}]
    return client.call("POST", "/v3/pipeline", {"requests": requests}, headers)


def protocols():
    admin, agent = shop()
    sql = "SELECT name FROM users JOIN guess USING (secret)"
    refused(agent, sql, "users", format="arrow")
    refused(agent, sql, "users", pagination={"projection": ["name"], "page_size_rows": 1})
    refused(agent, sql + " -- " + "x" * 70000, "users")
    assert values(agent, "SELECT count(*) FROM users -- " + "x" * 65480) == [(3,)]
    assert "not authorized" in hrana(agent, sql).json["results"][0]["error"]["message"]
    cursor = agent.call("POST", "/v3/cursor", {"batch": {"steps": [{"stmt": {"sql": sql}}]}})
    assert b"not authorized" in cursor.body and b"ann" not in cursor.body, cursor
    dump = agent.call("GET", "/dump")
    assert dump.status == 403 and b"zebra" not in dump.body, dump
    for method, path in (
        ("GET", "/admin/tenants/default/backup"),
        ("POST", "/admin/migrations/read"),
    ):
        assert agent.call(method, path).status == 403

    keyed = "UPDATE users SET org = 5 RETURNING secret"
    assert b"zebra" in hrana(admin, keyed, **{"Idempotency-Key": "k"}).body
    replay = hrana(agent, keyed, **{"Idempotency-Key": "k"})
    assert b"IDEMPOTENCY_KEY_REUSE_MISMATCH" in replay.body, replay
    for _ in range(2):
        agent.rows("INSERT INTO orders(note) VALUES (1)", idempotency_key="own")
    assert admin.scalar("SELECT count(*) FROM orders") == 1

    session = agent.open_session()
    body = {"name": "p", "sql": "SELECT * FROM names"}
    assert agent.call("POST", f"/sessions/{session}/prepare", body).status == 200
    assert (
        b"ann"
        in agent.call("POST", f"/sessions/{session}/execute", {"name": "p", "params": []}).body
    )
    assert values(agent, "SELECT name FROM names WHERE id = 1") == [("ann",)]
    admin.rows(
        "DROP VIEW names; CREATE VIEW names AS SELECT id, name FROM users NATURAL JOIN guess"
    )
    assert (
        b"NOT_AUTHORIZED"
        in agent.call("POST", f"/sessions/{session}/execute", {"name": "p", "params": []}).body
    )
    refused(agent, "SELECT name FROM names WHERE id = 1", "users")


def clones():
    admin, agent = shop()
    everywhere = scoped(None, all_tenants=True, deny=DENY)
    admin.rows("ALTER TABLE pins RENAME pin TO code")
    assert agent.call("POST", "/admin/tenants/default/clone", {}).status == 403
    subprocess.run(["mgctl", "tenant", "clone", os.environ["DATA"], "default", "twin"], check=True)
    everywhere.prefix = agent.prefix = "/t/twin"
    assert agent.sql("SELECT 1").status == 404
    assert values(everywhere, "SELECT bank FROM pins") == [("north",)]
    refused(everywhere, "SELECT code FROM pins", "pins.code")


def mcp():
    _, agent = shop()

    def call(tool, **arguments):
        params = {"name": tool, "arguments": arguments}
        body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        headers = {"Accept": "application/json, text/event-stream"}
        return agent.call("POST", "/mcp", body, headers).body.decode()

    schema = call("describe")
    assert '"id INTEGER PK, name TEXT, org INT, loud GENERATED","(name)"]' in schema, schema
    for name in "vault", "hint", "diary", "matches":
        assert name not in schema, (name, schema)
    assert "may not use" in call("query", sql="SELECT 1 FROM guess NATURAL JOIN pins")
    for tool in "rehearse", "execute":
        assert "users.secret" in call(tool, sql="UPDATE users SET org = 9 RETURNING secret")
        done = call(tool, sql="UPDATE users SET org = 9")
        assert '"updated":3' in done and "zebra" not in done and "hint" not in done, done


def owners():
    admin, _ = shop()
    free, agent, twin = (
        scoped(name="web"),
        scoped(name="web", deny=DENY),
        scoped(name="web", deny=DENY),
    )
    session = free.open_session()
    assert agent.call("DELETE", f"/sessions/{session}").status == 404
    assert twin.call("DELETE", f"/sessions/{agent.open_session()}").status == 200


def kept_worker():
    admin, agent = shop()
    other = scoped(deny=["users.name"])
    by_index = "SELECT id FROM users INDEXED BY by_org WHERE org = 1"
    root = "SELECT rootpage > 0 FROM sqlite_schema WHERE name = 'users'"
    for _ in range(12):
        assert values(admin, "SELECT secret FROM users WHERE id = 1") == [("zebra",)]
        assert values(admin, by_index) == [(2,), (1,)] and admin.scalar(root) == 1
        refused(agent, "SELECT secret FROM users WHERE id = 1", "users.secret")
        assert agent.sql(by_index).status == 400 and agent.scalar(root) is None
        assert values(other, "SELECT secret FROM users WHERE id = 1") == [("zebra",)]
