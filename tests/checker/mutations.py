"""Takes real responses, which the checker has passed, and spoils each in one way."""

import copy
import json

import conformance
from client import ENDLESS, Client, new_id
from vocabulary import COMMIT_FIELDS, STATUS_OPTIONAL

ID_HEADER = conformance.ID_HEADER


def samples():
    client, running = Client(), Client()
    written, live = new_id(), running.start(ENDLESS)
    client.rows("CREATE TABLE t(n); INSERT INTO t VALUES (1), (2)", query_id=written)
    client.wait_for_state(live, "executing")
    return {
        "capabilities": client.call("GET", "/capabilities"),
        "live": client.call("GET", f"/queries/{live}"),
        "accepted": client.call("POST", f"/queries/{live}/cancel"),
        "cancelled": running.receive(),
        "status": client.call("GET", f"/queries/{written}"),
        "finished": client.call("POST", f"/queries/{written}/cancel"),
        "early": client.call("POST", f"/queries/{new_id()}/cancel"),
        "missing": client.call("GET", f"/queries/{new_id()}"),
        "partial": client.sql("UPDATE t SET n = n + 1; SELEKT"),
        "receipt": client.sql("INSERT INTO t VALUES (9)", idempotency_key="k"),
        "typed": client.sql("SELECT 1", format="typed"),
        "rows": client.sql("SELECT 1 AS n"),
        "page": client.sql(
            "SELECT n FROM t", pagination={"projection": ["n"], "page_size_rows": 1}
        ),
    }


def assert_rejected(x, body=None, status=None, headers=None):
    """Headers replace those of their name; None drops one, and a list repeats it."""
    data = body if isinstance(body, bytes) else json.dumps(body or x.json).encode()
    changes = {"content-length": str(len(data))} | (headers or {})
    lines = [(name, value) for name, value in x.headers if name not in changes]
    for name, values in changes.items():
        lines += [(name, v) for v in (values if type(values) is list else [values]) if v]
    sent = x.method, x.path, x.sent_headers.items(), x.sent
    spoiled = conformance.Exchange(*sent, status or x.status, lines, data)
    try:
        conformance.check(spoiled)
    except conformance.Violation:
        return
    raise AssertionError(f"the checker passed {spoiled!r} with {lines}")


def objects(value):
    if type(value) is dict:
        yield value
    if type(value) in (dict, list):
        for member in value.values() if type(value) is dict else value:
            yield from objects(member)


def keys():
    for name, x in samples().items():
        if name == "rows":
            continue
        optional = STATUS_OPTIONAL | {"finished": {"code"}, "early": {"terminal_error"}}.get(
            name, set()
        )
        body = copy.deepcopy(x.json)
        for member in objects(body):
            member["extra"] = 1
            assert_rejected(x, body)
            del member["extra"]
            if member is body.get("trace"):
                continue
            for key in set(member) - (optional if member is body else set()):
                value = member.pop(key)
                assert_rejected(x, body)
                member[key] = value


# A commit field is changed in "outcome" too, so that only the rule in question is broken.
CHANGES = [
    ("status", {"committed": 1}),
    ("status", {"committed": False}),
    ("status", {"committed_statements": 0}),
    ("status", {"committed_statements": 3}),
    ("status", {"committed_statements": 2.0}),
    ("status", {"completed_statements": 3}),
    ("status", {"first_commit_statement_index": 2}),
    ("status", {"last_commit_statement_index": 2}),
    ("status", {"last_commit_epoch": 7}),
    ("status", {"last_commit_epoch": 7, "last_commit_epoch_text": "07"}),
    ("status", {"last_commit_epoch": 2**53, "last_commit_epoch_text": str(2**53)}),
    ("status", {"outcome.statement_index": 2}),
    ("status", {"outcome.serialization": "done"}),
    ("status", {"status": "completed", "terminal_state": "completed"}),
    ("status", {"terminal_state": None}),
    ("status", {"state": "failed"}),
    ("status", {"cancel_outcome": None}),
    ("status", {"cancellation_reason": "deadline"}),
    ("status", {"retryable": True}),
    ("status", {"operation": None}),
    ("status", {"terminal_error": {"code": "QUERY_FAILED", "category": "execution"}}),
    ("status", {"query_id": "0" * 32}),
    ("live", {"terminal_state": "running"}),
    ("live", {"last_commit_epoch_text": "1"}),
    ("live", {"state": "cancelling", "server_state": "cancelling", "cancel_outcome": "accepted"}),
    ("accepted", {"state": "cancelling"}),
    ("accepted", {"terminal_error": {"code": "QUERY_CANCELLED", "category": "cancellation"}}),
    ("early", {"terminal_error.category": "execution"}),
    ("missing", {"committed_statements": 0}),
    ("cancelled", {"cancellation_reason": "deadline"}),
    ("cancelled", {"error.message": " "}),
    ("cancelled", {"error.committed": None}),
    ("cancelled", {"max_rows": 0}),
    ("partial", {"status": "committed_with_error", "terminal_state": "committed_with_error"}),
    ("partial", {"error.code": "NOT_AUTHORIZED"}),
    ("partial", {"error.code": "MADE_UP"}),
    ("partial", {"retryable": True, "error.retryable": True}),
    ("receipt", {"idempotency_persisted": False}),
    ("receipt", {"idempotency_expires_at_ms": 0}),
    ("receipt", {"idempotency_replayed": True}),
    ("typed", {"rows": [[2**53]]}),
    ("typed", {"rows": [[{"blob": "f"}]]}),
    ("typed", {"rows": [[1, 2]]}),
    ("page", {"next_cursor": None}),
    ("page", {"page.total_rows": 1}),
    ("page", {"page.byte_count": 10}),
    ("page", {"page.estimated_tokens": 4}),
    ("page", {"page.offset": 1}),
    ("page", {"rows": [{"n": 2.0}], "page.byte_count": 11}),
]


def values():
    real = samples()
    for name, changes in CHANGES:
        body = copy.deepcopy(real[name].json)
        for path, value in changes.items():
            parent, _, key = path.rpartition(".")
            (body[parent] if parent else body)[key] = value
            if path in COMMIT_FIELDS:
                body["outcome"][key] = value
        assert_rejected(real[name], body)

    for text in b'[{"n":1,"n":1}]', b'[{"n":NaN}]', b'[{"n":"\xff"}]', b'[{"n":1}':
        assert_rejected(real["rows"], text)
    for name in "rows", "status", "cancelled", "accepted", "page":
        query_id = real[name].header(ID_HEADER)
        for value in None, new_id(), [query_id, query_id]:
            assert_rejected(real[name], headers={ID_HEADER: value})
    assert_rejected(real["receipt"], headers={"x-mudguard-epoch": None})
    assert_rejected(real["rows"], headers={"content-length": None})
    assert_rejected(real["rows"], b"draining", 503, {"content-type": "text/plain"})
    assert_rejected(real["accepted"], status=200)
    assert_rejected(real["cancelled"], status=500)
