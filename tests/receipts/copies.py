"""A late copy of a request that ran inside a session's transaction."""

import time

from client import Client, file_rows, new_id

REGISTRY_RETAINED, SESSION_REMEMBERS = 32768, 2047


def dated_id():
    return f"{time.time_ns() // 10**6:012x}7d678d67{new_id()[:12]}"


def push_out_of_the_registry(query_id):
    client = Client()
    for _ in range(REGISTRY_RETAINED):
        client.send("POST", "/sql", b'{"sql": "::running"}')
        client.connection.getresponse().read()
    assert client.call("GET", f"/queries/{query_id}").status == 404


def after_a_rollback():
    session = Client(session=Client().call("POST", "/sessions").json["session_id"])

    def run(sql, query_id):
        return session.sql(sql, query_id=query_id)

    forgotten, remembered = dated_id(), new_id()
    assert session.sql("BEGIN").status == 200
    assert run("INSERT INTO t VALUES (1)", forgotten).status == 200
    for _ in range(SESSION_REMEMBERS):
        assert run("SELECT 1", new_id()).status == 200
    assert run("INSERT INTO t VALUES (2)", remembered).status == 200
    assert session.sql("ROLLBACK").status == 200
    push_out_of_the_registry(remembered)

    for query_id in forgotten, remembered:
        copy = run("INSERT INTO t VALUES (3)", query_id)
        assert copy.json["error"]["code"] == "QUERY_ID_CONFLICT", copy.body
    assert run("INSERT INTO t VALUES (4)", dated_id()).status == 200
    assert file_rows("SELECT n FROM t") == [(4,)]
