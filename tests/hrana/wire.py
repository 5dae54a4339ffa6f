"""Hrana's requests and answers, spelt out."""

import base64
import json

from client import Client

CLOSE = {"type": "close"}
AUTOCOMMIT = {"type": "get_autocommit"}


def encode(value):
    if value is None:
        return {"type": "null"}
    if type(value) is bytes:
        return {"type": "blob", "base64": base64.b64encode(value).decode()}
    kind = {int: "integer", float: "float", str: "text"}[type(value)]
    return {"type": kind, "value": str(value) if kind == "integer" else value}


def decode(value):
    if value["type"] == "blob":
        assert "=" not in value["base64"]
        return base64.b64decode(value["base64"] + "==")
    return int(value["value"]) if value["type"] == "integer" else value.get("value")


def statement(sql, *args, named=None, **more):
    return {
        "sql_id" if type(sql) is int else "sql": sql,
        "args": list(map(encode, args)),
        "named_args": [{"name": k, "value": encode(v)} for k, v in (named or {}).items()],
        **more,
    }


def execute(*args, **more):
    return {"type": "execute", "stmt": statement(*args, **more)}


def sequence(sql):
    return {"type": "sequence", "sql": sql}


def store(number, sql):
    return {"type": "store_sql", "sql_id": number, "sql": sql}


def ok(index):
    return {"type": "ok", "step": index}


def negated(condition):
    return {"type": "not", "cond": condition}


def step(sql, condition=None):
    return {"stmt": statement(sql), "condition": condition}


def batch(*steps):
    return {"type": "batch", "batch": {"steps": list(steps)}}


def transaction(*statements):
    """As @libsql/client sends a batch."""
    steps = [step(sql, ok(i)) for i, sql in enumerate([*statements, "COMMIT"])]
    return batch(step("BEGIN IMMEDIATE"), *steps, step("ROLLBACK", negated(ok(len(steps)))))


def rows(result):
    assert result["type"] == "ok", result
    return [list(map(decode, row)) for row in result["response"]["result"]["rows"]]


def error(result, code, words=""):
    found = result.get("error", result)
    assert found.get("code") == code and words in found["message"], result
    return found


class Stream(Client):
    """Carries the baton along. The last answer is kept as .answer."""

    baton = answer = None

    def start_pipeline(self, *requests, headers=None):
        self.send("POST", "/v3/pipeline", {"baton": self.baton, "requests": requests}, headers)

    def results(self):
        self.answer = answer = self.receive()
        assert answer.status == 200, answer
        assert answer.json["query_id"] == answer.header("X-MongrelDB-Query-ID")
        self.baton = answer.json["baton"]
        return answer.json["results"]

    def pipeline(self, *requests, headers=None):
        self.start_pipeline(*requests, headers=headers)
        results = self.results()
        assert len(results) == len(requests)
        return results

    def run(self, *args, **more):
        return self.pipeline(execute(*args, **more))[0]

    def start_cursor(self, *steps, headers=None):
        self.send("POST", "/v3/cursor", {"baton": self.baton, "batch": {"steps": steps}}, headers)

    def cursor(self, *steps, headers=None):
        self.start_cursor(*steps, headers=headers)
        self.answer = self.receive()
        assert self.answer.status == 200 and self.answer.body.endswith(b"\n"), self.answer
        first, *entries = map(json.loads, self.answer.body.splitlines())
        self.baton = first["baton"]
        return entries
