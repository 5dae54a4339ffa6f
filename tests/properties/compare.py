"""Mudguard against plain SQLite. The model differs from plain SQLite only as documented: foreign
keys are on, a failed autocommit statement commits nothing, a transaction left open fails its
request, and a session whose transaction SQLite rolled back needs a ROLLBACK."""

import random
import sqlite3

from client import ENDLESS, Client, open_file, wait_until
from daemon import Daemon, kill_worker
from generate import SCHEMA, Generator


class Model:
    """A new connection to a copy of another model's contents, as each request gets one."""

    def __init__(self, source=None):
        self.db = sqlite3.connect(":memory:", isolation_level=None, cached_statements=0)
        if source:
            source.db.backup(self.db)
        self.db.execute("PRAGMA foreign_keys = on")

    def run(self, statement):
        """Returns its rows, or SQLite's error."""
        before = None if self.db.in_transaction else Model(self)
        try:
            return self.db.execute(statement).fetchall()
        except sqlite3.Error as error:
            if before:
                before.db.backup(self.db)  # Undoes what OR FAIL has kept.
            return error

    def counts_undone_rows(self):
        """After a failed autocommit statement."""
        return self.db.execute("SELECT changes()").fetchone()[0] > 0


def contents(db):
    schema = (
        "SELECT type, name, sql FROM sqlite_master WHERE tbl_name NOT GLOB 'sqlite_mg_*' ORDER BY 2"
    )
    objects = db.execute(schema).fetchall()
    tables = [name for kind, name, _ in objects if kind == "table"]
    return repr((objects, [db.execute(f"SELECT * FROM {name}").fetchall() for name in tables]))


def assert_same_contents(model, context):
    with open_file() as db:
        actual, expected = contents(db), contents(model.db)
    assert actual == expected, f"{context}\nMudguard: {actual}\nSQLite:   {expected}"


def decode(value):
    if type(value) is dict:
        return int(value["int"]) if "int" in value else bytes.fromhex(value["blob"])
    return value


def assert_same_rows(result, expected, context):
    actual = [tuple(map(decode, row)) for row in result["rows"]]
    assert repr(actual) == repr(expected), f"{context}\nMudguard: {actual}\nSQLite:   {expected}"


def assert_same_answer(answer, expected, context):
    if isinstance(expected, sqlite3.Error):
        assert answer.status != 200, f"{context}\n{answer}\nSQLite: {expected}"
        assert str(expected) in answer.json["error"]["message"], f"{answer}\nSQLite: {expected}"
    else:
        assert answer.status == 200, f"{context}\n{answer}"
        assert_same_rows(answer.json, expected, context)


def begin(seed):
    model, client = Model(), Client()
    for statement in SCHEMA:
        model.run(statement)
        client.rows(statement)
    return Generator(random.Random(int(seed))), model, client


def scripts(seed):
    with Daemon():
        generator, model, client = begin(seed)
        for _ in range(80):
            model, script, results = Model(model), [], []
            for _ in range(generator.random.randint(1, 12)):
                script.append(generator.statement(model.db.in_transaction))
                results.append(model.run(script[-1]))
                if failed := isinstance(results[-1], sqlite3.Error):
                    break
            if not failed and model.db.in_transaction and generator.random.random() < 0.9:
                script.append("COMMIT")
                results.append(model.run("COMMIT"))
                failed = isinstance(results[-1], sqlite3.Error)

            if generator.pick([True, False]):
                answer = client.sql(";\n".join(script), format="typed")
            else:
                answer = client.sql(None, batch=[{"sql": sql} for sql in script], format="typed")
            if failed:
                assert_same_answer(answer, results[-1], script)
                assert answer.json["statement_index"] == len(script) - 1, (script, answer)
            elif model.db.in_transaction:
                assert answer.status != 200, (script, answer)
            elif "results" in answer.json:
                for result, expected in zip(answer.json["results"], results, strict=True):
                    assert_same_rows(result, expected, script)
            else:
                assert_same_answer(answer, results[-1], script)
            model.db.rollback()
            assert_same_contents(model, script)


def session(seed):
    with Daemon():
        generator, model, client = begin(seed)
        model, history = Model(model), []
        client.open_session()
        for _ in range(400):
            was_open = model.db.in_transaction
            history.append(statement := generator.statement(was_open))
            expected, answer = model.run(statement), client.sql(statement, format="typed")
            assert_same_answer(answer, expected, history[-10:])
            state = "open" if model.db.in_transaction else "none"
            if was_open and state == "none" and isinstance(expected, sqlite3.Error):
                state = "aborted"
            assert answer.header("X-Mudguard-Transaction") == state, (history[-10:], answer)
            if state == "aborted":
                client.rows("ROLLBACK")
            if state != "open":
                assert_same_contents(model, history[-10:])
            if not was_open and type(expected) is sqlite3.IntegrityError:
                if model.counts_undone_rows():
                    model = Model(model)
                    client.open_session()


def replay(source, statements):
    """Returns None if one of them fails."""
    model = Model(source)
    failed = any(isinstance(model.run(statement), sqlite3.Error) for statement in statements)
    return None if failed else model


def script_that_succeeds(generator, source, length):
    script, model = [], Model(source)
    while len(script) < length:
        statement = generator.statement(model.db.in_transaction)
        if isinstance(model.run(statement), sqlite3.Error):
            model = replay(source, script)
        else:
            script.append(statement)
    return script


def interrupted(seed):
    with Daemon() as mgd:
        generator, model, client = begin(seed)
        for how in ["cancel", "deadline", "hang up", "kill worker", "kill mgd"] * 3:
            script = script_that_succeeds(generator, model, 60)
            moment = generator.random.randrange(50)
            client, control = Client(), Client()
            timeout_ms = 1 + moment if how == "deadline" else 100_000
            query_id = client.start(";\n".join([*script, ENDLESS]), timeout_ms=timeout_ms)
            if how != "deadline":
                wait_for_statement(control, query_id, moment, client)
            if how == "cancel":
                control.cancel(query_id)
            elif how == "hang up":
                client.close()
            elif how == "kill worker":
                kill_worker(control.live_queries()[query_id]["pid"])
            elif how == "kill mgd":
                mgd.crash()
                mgd.start()
                control = Client()
            if how not in ("hang up", "kill mgd"):
                client.receive()
            receipt = wait_for_receipt(control, query_id)
            count = receipt["last_commit_statement_index"] + 1 if receipt["committed"] else 0
            model = replay(model, script[:count])
            assert_same_contents(model, (how, receipt, script))
        mgd.crash()
        mgd.start()
        assert_same_contents(model, "after the last crash")


def wait_for_statement(control, query_id, index, client):
    def reached():
        status = control.status(query_id)
        assert not status["terminal_state"], client.receive()
        return status.get("operation") and status["statement_index"] >= index

    wait_until(reached)


def wait_for_receipt(control, query_id):
    """Not found, after a crash, is a query that had not begun to write."""

    def receipt():
        status = control.status(query_id)
        assert status["status"] != "outcome_unknown", status
        return (status["terminal_state"] or status["status"] == "unknown") and status

    return wait_until(receipt)
