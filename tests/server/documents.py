"""Holds docs/openapi.yaml and docs/api.md against the server."""

import os
import re
import subprocess
from pathlib import Path

import jsonschema
import yaml
from client import ENDLESS, Client, new_id

ROOT = Path(os.environ["ROOT"])
SPEC = yaml.load((ROOT / "docs/openapi.yaml").read_text(), yaml.CSafeLoader)
RESOLVER = jsonschema.RefResolver.from_schema(SPEC)
OPERATIONS = {
    (method.upper(), path): operation
    for path, item in SPEC["paths"].items()
    for method, operation in item.items()
    if method != "parameters"
}


def resolve(node):
    return RESOLVER.resolve(node["$ref"])[1] if "$ref" in node else node


def check_references(node):
    if type(node) is dict:
        resolve(node)
    if type(node) in (dict, list):
        for member in node.values() if type(node) is dict else node:
            check_references(member)


def same_routes():
    listing = subprocess.check_output([os.environ["BUILD"] + "/tests/list-routes"], text=True)
    served = {tuple(line.split()) for line in listing.splitlines()}
    described = {
        (*route, "public" if operation.get("security") == [] else "private")
        for route, operation in OPERATIONS.items()
    }
    assert not served - described, f"not in openapi.yaml: {served - described}"
    assert not described - served, f"not served: {described - served}"
    check_references(SPEC)
    for path, item in SPEC["paths"].items():
        parameters = map(resolve, item.get("parameters", []))
        declared = [parameter["name"] for parameter in parameters if parameter["in"] == "path"]
        assert declared == re.findall("{(.*?)}", path), path


def validate(value, content):
    schema = content.get("schema", {})
    jsonschema.Draft202012Validator(schema, resolver=RESOLVER).validate(value)


class Tour:
    def __init__(self):
        self.client, self.unvisited = Client(), set(OPERATIONS)

    def __call__(self, route, body=b"", fails=False, headers=None, query="", **parts):
        method, path = route.split()
        operation = OPERATIONS[method, path]
        if type(body) is dict:
            validate(body, resolve(operation["requestBody"])["content"]["application/json"])
        answer = self.client.call(method, path.format(**parts) + query, body, headers)
        assert (answer.status >= 400) == fails, answer
        responses = operation["responses"]
        response = responses.get(str(answer.status)) or (fails and responses["default"])
        self.unvisited.discard((method, path))
        if not answer.body:
            assert "content" not in resolve(response), answer
            return None
        content = resolve(response)["content"][answer.type]
        if answer.type != "application/json":
            return answer.body
        validate(answer.json, content)
        return answer.json


def tour_queries(call):
    written, running = new_id(), Client()
    call("POST /sql", {"sql": "CREATE TABLE t(n)", "query_id": written, "idempotency_key": "k"})
    batch = [{"sql": "INSERT INTO t VALUES (?), (2)", "params": [{"blob": "00"}]}]
    call("POST /sql", {"batch": batch, "format": "typed", "atomic": True})
    call("POST /sql", {"sql": "SELECT * FROM t", "format": "arrow"})
    call("POST /sql", {"sql": "SELEKT"}, fails=True)
    call("POST /sql", b"{", fails=True)
    pages = {"projection": ["n"], "page_size_rows": 1}
    cursor = call("POST /sql", {"sql": "SELECT * FROM t", "pagination": pages})["next_cursor"]
    call("POST /sql/continue", {"cursor": cursor})
    live = running.start(ENDLESS)
    call.client.wait_for_state(live, "executing")
    assert call("GET /queries")
    assert call("GET /admin/queries")
    call("GET /queries/{id}", id=new_id(), fails=True)
    for query_id in written, live, new_id():
        call("POST /queries/{id}/cancel", id=query_id)
        call("GET /queries/{id}", id=query_id)

    session = call("POST /sessions")["session_id"]
    call("POST /sessions/{id}/prepare", {"name": "p", "sql": "SELECT ?"}, id=session)
    call("POST /sessions/{id}/execute", {"name": "p", "params": [1]}, id=session)
    call("DELETE /sessions/{id}/statements/{name}", id=session, name="p")
    call("DELETE /sessions/{id}", id=session)

    session = call("POST /sessions")["session_id"]
    for listing in "sessions", "insights", "usage":
        assert call(f"GET /admin/{listing}")
    call("DELETE /admin/insights")
    call("POST /admin/sessions/{id}/rollback", id=session)
    call("DELETE /admin/sessions/{id}", id=session)


def tour_hrana(call):
    statement = {"stmt": {"sql": "DELETE FROM t WHERE n = ?", "args": [{"type": "null"}]}}
    for version in "v2", "v3":
        call(f"GET /{version}")
        baton = call(f"POST /{version}/pipeline", {"requests": [{"type": "execute", **statement}]})[
            "baton"
        ]
        call(f"POST /{version}/pipeline", b"{}", fails=True)
    call("POST /v3/cursor", {"baton": baton, "batch": {"steps": [statement]}})
    call("GET /dump")
    call("POST /mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/list"})


def tour_tenants(call):
    tenant = "/admin/tenants/{name}"
    call("POST /admin/tenants", {"name": "a", "settings": {"max_running": 1}})
    call("POST /admin/tenants", {"name": "a"}, fails=True)
    call("POST /admin/tenants", {"names": ["a", "c"]})
    call(f"PATCH {tenant}", {"settings": {"max_running": None}}, name="a")
    for action in "suspend", "resume", "vacuum", "check":
        call(f"POST {tenant}/{action}", name="a")
    backup = call(f"GET {tenant}/backup", name="default")
    call(f"POST {tenant}/restore", backup, name="a")
    call(f"POST {tenant}/import", backup, name="b")
    call(f"GET {tenant}", name="b")
    call(f"DELETE {tenant}", name="b")
    call(f"POST {tenant}/clone", {"name": "b", "at": "0s", "expires_in_ms": 99_000}, name="a")
    call(f"POST {tenant}/rewind", {"at": "0s"}, name="b")
    call(f"POST {tenant}/verify", name="b")
    call("POST /admin/verify")

    token = call("POST /admin/tokens", {"tenant": "a", "role": "read", "expires_in_ms": 99_000})
    call("POST /admin/users", {"name": "u", "password": "first password", "all_tenants": True})
    call("POST /admin/users/{name}/password", {"password": "second password"}, name="u")
    for listing in "tenants", "tokens", "users", "receipts", "archive":
        assert call(f"GET /admin/{listing}")
    call("DELETE /admin/tokens/{id}", id=token["id"])
    call("DELETE /admin/users/{name}", name="u")


def tour_moves(call):
    """One node plays both parts: the tenant leaves it, and then arrives on it."""

    def step(action, body=b"", query=""):
        return call(f"POST /admin/tenants/{{name}}/move/{action}", body, query=query, name="a")

    backup = call("GET /admin/tenants/{name}/backup", name="default")
    history, own = "/admin/archive/{id}", call("GET /admin/tenants/{name}", name="default")["id"]
    call("POST /admin/tenants/{name}/verify", name="default")
    file = call(f"GET {history}", id=own)["files"][0]["name"]
    content = call(f"GET {history}/{{file}}", id=own, file=file)
    call(f"POST {history}/{{file}}", content, id=own, file=file)
    call(f"DELETE {history}", id=own)
    call(f"POST {history}", id=own)
    step("abort", query="?move=" + step("leave", {"to": "there"})["move"])
    leaving = step("leave", {"to": "there"})
    move = "?move=" + leaving["move"]
    step("commit", query=f"{move}&ticket={new_id()}")
    usage = "/admin/tenants/{name}/move/usage"
    call(f"POST {usage}", {"rows": call(f"GET {usage}", name="a")}, name="a")
    call(f"DELETE {usage}", name="a")
    step("finish", query=move)
    assert call("GET /admin/tenants/{name}/move", name="a")["state"] == "moved"
    receipts = call("GET /admin/receipts", query="?packed=true")["receipts"]
    assert call("POST /admin/receipts", {"receipts": receipts}) == {"added": 0}
    step("expect", {"from": "there", "manifest": leaving["manifest"]}, move)
    ticket = step("load", backup, move)["ticket"]
    assert step("start", {"pre_cancels": []}, f"{move}&ticket={ticket}")["state"] == "active"


def tour_migrations(call):
    state = call("POST /admin/migrations/read", {"schema": True})["state"]
    row = {"version": "1", "name": "1_a.sql", "checksum": "0" * 64}
    migration = {"state": state, "statements": 1, "steps": ["CREATE TABLE a(n)"], **row}
    state = call("POST /admin/migrations/apply", migration)["state"]
    call("POST /admin/migrations/record", {"state": state, "rows": [{"kind": "accepted", **row}]})
    session = {"X-Session-ID": call("POST /sessions")["session_id"]}
    call("POST /admin/migrations/copy", {}, headers=session)


def tour():
    call = Tour()
    tour_migrations(call)
    tour_queries(call)
    tour_hrana(call)
    tour_tenants(call)
    tour_moves(call)
    for path in "health", "capabilities", "kit/schema", "metrics", "admin/status":
        call(f"GET /{path}")
    call("POST /admin/reload", {"max_queued": 5})
    for method in "POST", "GET", "DELETE":
        call(f"{method} /admin/drain")
    assert not call.unvisited, call.unvisited


def api_page():
    page = (ROOT / "docs/api.md").read_text()
    table = re.findall(r"X\((\w+), (\d+),", (ROOT / "protocol/api/error.h").read_text())
    not_failures = {"OK", "QUERY_NOT_FOUND", "CANCEL_TOO_LATE", "QUERY_ALREADY_FINISHED"}
    served = {(code, status) for code, status in table if code not in not_failures}
    described = {
        (code, status)
        for codes, status in re.findall(r"^\| ([`A-Z_, ]+) \| (\d+) \|", page, re.MULTILINE)
        for code in re.findall(r"\w+", codes)
    }
    assert served and served == described, served ^ described
    metrics = Client().call("GET", "/metrics").body.decode()
    for name in re.findall(r"`(mudguard_\w+[^_`])`", page):
        assert f"# TYPE {name} " in metrics, name
