"""scenarios.py NAME: requests that are misspelt, forged or ambiguous."""

import base64
import json
import os
import re
import socket
import sys
from pathlib import Path
from urllib.parse import urlsplit

import yaml
from client import Client, file_rows, new_id

ADDRESS = urlsplit(os.environ["URL"])
DELETE = "DELETE FROM z"
client = Client()
client.rows("CREATE TABLE z AS SELECT 1 AS n")


def refusal(method, path, body=b"", headers=None):
    answer = client.call(method, path, body, headers)
    assert answer.status == 400, answer
    error = answer.json["error"]
    if type(error) is str:
        return error
    if "jsonrpc" not in answer.json:
        assert (error["code"], error["committed"]) == ("INVALID_QUERY_OPTIONS", False), answer
    return error["message"]


def operations():
    """Each private route of openapi.yaml: method, path, keys of its body, arguments."""
    text = Path(os.environ["ROOT"], "docs/openapi.yaml").read_text()
    spec = yaml.load(text, yaml.CSafeLoader)

    def resolve(node):
        if "$ref" not in node:
            return node
        _, group, kind, name = node["$ref"].split("/")
        return resolve(spec[group][kind][name])

    def keys(schema):
        parts = resolve(schema).get("allOf", [])
        return [*resolve(schema).get("properties", {}), *(k for part in parts for k in keys(part))]

    for path, item in spec["paths"].items():
        for method, operation in item.items():
            if method == "parameters" or operation.get("security") == []:
                continue
            content = resolve(operation.get("requestBody", {})).get("content", {})
            upload = content and "application/json" not in content
            known = keys(content.get("application/json", {}).get("schema", {}))
            given = map(resolve, item.get("parameters", []) + operation.get("parameters", []))
            arguments = [each["name"] for each in given if each["in"] == "query"]
            filled = re.sub("{.*?}", "default", path.replace("{id}", new_id()))
            any_keys = upload or operation["tags"] in (["hrana"], ["mcp"])
            yield method.upper(), filled, None if any_keys else known, arguments


def unknown_keys():
    session = "/sessions/" + Client().open_session()
    pages = {"projection": ["n"], "page_size_rows": 1, "maxPageBytes": 9}
    step = {"sql": DELETE, "progress": {"checksun": ""}}
    for path, body, wrong, right in [
        ("/sql", {"sql": DELETE, "readOnly": True}, '"readOnly"', "read_only"),
        ("/sql", {"sql": DELETE, "timeoutMs": False}, '"timeoutMs"', "timeout_ms"),
        ("/sql", {"SQL": DELETE}, '"SQL"', "sql"),
        ("/sql", {"batch": [{"sql": DELETE}, {"param": []}]}, '"param" in "batch"', "params"),
        ("/sql", {"pagination": pages}, '"maxPageBytes" in "pagination"', "max_page_bytes"),
        ("/sql/continue", {"cursor": "", "operationId": ""}, '"operationId"', "operation_id"),
        (f"{session}/prepare", {"name": "p", "paramTypes": []}, '"paramTypes"', "param_types"),
        (f"{session}/execute", {"name": "p", "parms": []}, '"parms"', "params"),
        ("/admin/migrations/apply", {"steps": [step]}, '"checksun" in "progress"', "checksum"),
        ("/admin/migrations/record", {"rows": [{"knd": ""}]}, '"knd" in "rows"', "kind"),
        ("/admin/drain", {"deadline_ms": 1}, '"deadline_ms"', "drain_deadline_ms"),
        ("/admin/tokens", {"tenant": "default", "Role": "read"}, '"Role"', "role"),
    ]:
        assert refusal("POST", path, body) == f'unknown key {wrong}; did you mean "{right}"?'
    message = refusal("POST", "/sql", {"batch": [{"sql": DELETE, "read_only": True}]})
    assert message == 'unknown key "read_only" in "batch"; the known ones are sql, params'
    message = refusal("POST", "/sessions", {"read_only": True})
    assert message == 'unknown key "read_only"; this route takes none'
    assert refusal("POST", "/sessions", b"read_only") == "this route takes no body"
    assert "é" * 30 in refusal("POST", "/sql", {"sql": DELETE, "x" + "é" * 9000: 1})
    assert file_rows("SELECT n FROM z") == [(1,)]

    assert client.call("POST", "/sessions", {"colour": None}).status == 200
    assert client.call("POST", "/admin/tokens", {"tenant": "default", "x": None}).status == 201
    assert client.rows("SELECT :rows AS n", params={"rows": {"int": "7"}}) == [{"n": 7}]


def every_route():
    # The first that is unknown is named, so those before it are known.
    for method, path, keys, arguments in operations():
        query = "".join(f"{name}=1&" for name in arguments)
        assert 'argument "bogus"' in refusal(method, f"{path}?{query}bogus=1"), path
        if keys is not None:
            body = {} if path == "/admin/reload" else dict.fromkeys(keys, "")
            assert '"bogus"' in refusal(method, path, {**body, "bogus": 1}), path


def arguments_and_headers():
    body = {"sql": DELETE}
    assert "takes none" in refusal("POST", "/sql?read_only=true", body)
    assert 'did you mean "tenant"?' in refusal("GET", "/admin/tokens?tennant=default")
    for query in "tenant", "tenant=default&tenant=other":
        assert "once, as tenant=VALUE" in refusal("GET", f"/admin/tokens?{query}")
    assert "X-MongrelDB-Timeout-Ms" in refusal("POST", "/sql", body, {"X-Mudguard-Timeout-Ms": "1"})
    assert "unknown header" in refusal("POST", "/sql", body, {"x-mudguard-read-only": "true"})
    assert file_rows("SELECT n FROM z") == [(1,)]
    assert client.call("GET", "/health?probe=1").status == 200


def many_keys():
    body = {"sql": "SELECT 7 AS n", **dict.fromkeys(map(str, range(100_000)))}
    assert client.call("POST", "/sql", body).json == [{"n": 7}]
    assert 'unknown key "last"' in refusal("POST", "/sql", {**body, "last": 1})


def cross_site():
    user = {"name": "u", "password": "a long password", "all_tenants": True, "role": "admin"}
    assert client.call("POST", "/admin/users", user).status == 201
    basic = "Basic " + base64.b64encode(b"u:a long password").decode()
    foreign = {"Origin": "https://other.example"}

    def status(method, path, headers):
        sent = {"Authorization": basic, "Content-Type": "text/plain", **headers}
        return client.call(method, path, b"", sent).status

    for method, path, _, _ in operations():
        assert status(method, path, foreign) == 403, path
    for headers in [
        {"Origin": "null"},
        {"Origin": f"http://{ADDRESS.hostname}:1"},
        {"Origin": f"http://{ADDRESS.netloc}.other.example"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site", "Origin": f"https://{ADDRESS.netloc}"},
    ]:
        assert status("POST", "/admin/tenants/default/suspend", headers) == 403, headers
    # A proxy in front of the socket, where no credential is needed.
    os.chdir(os.environ["DATA"])
    with socket.socket(socket.AF_UNIX) as local:
        local.connect("mgd.sock")
        local.sendall(b"POST /admin/drain HTTP/1.0\r\nOrigin: https://other.example\r\n\r\n")
        assert b" 403 " in local.makefile("rb").readline()
    assert client.scalar("SELECT n FROM z") == 1

    for headers in [
        {},
        {"Origin": f"http://{ADDRESS.netloc}"},
        {"Sec-Fetch-Site": "none"},
        {"Sec-Fetch-Site": "same-origin", "Origin": "https://the-proxy.example"},
        {**foreign, **client.headers},
    ]:
        assert status("POST", "/sessions", headers) == 200, headers


def statuses(line, headers, body):
    """Sends a request with another behind it, and reads until the connection is closed."""
    start = f"{line}\r\nHost: h\r\nAuthorization: {client.headers['Authorization']}\r\n"
    behind = "GET /health HTTP/1.1\r\nHost: h\r\nConnection: close\r\n\r\n"
    with socket.create_connection((ADDRESS.hostname, ADDRESS.port), 30) as connection:
        connection.sendall(f"{start}{headers}\r\n\r\n{body}{behind}".encode())
        return [int(n) for n in re.findall(rb"HTTP/1\.1 (\d+)", connection.makefile("rb").read())]


POST = "POST /sql HTTP/1.1"
BODY = json.dumps({"sql": DELETE})
LENGTH = f"Content-Length: {len(BODY)}"
CHUNKED = "Transfer-Encoding: chunked"
CHUNKS = f"{len(BODY):x}\r\n{BODY}\r\n0\r\n\r\n"


def ambiguous():
    paths = ["/sql%00/x", "/sql\0/x", "/t/default%00x/sql", "/t/default%2Fsql", "/sql%0a", "/sql%"]
    paths += ["/sql%zz", "/sql\t", "/sql\x7f", "/sql x", "/sql?%00", "/sql?\0x"]
    extras = ["Content-Length: 1", "content-length: 0", "Transfer-Encoding : chunked", ": x"]
    extras += ["Host: other", "Authorization: Bearer other", "X: a\rb", "X: a\0b", "\0X: a"]
    extras += ["X: a\r\n b", "X-Session-ID: a\r\nX-Session-ID: b"]
    for request in [
        *((f"POST {path} HTTP/1.1", LENGTH, BODY) for path in paths),
        *((POST, f"{LENGTH}\r\n{extra}", BODY) for extra in extras),
        ("POST\0X /sql HTTP/1.1", LENGTH, BODY),
        ("GET /health HTTP/1.1", "Content-Length: 0\r\nContent-Length: 5", ""),
        (POST, f"{LENGTH}\0 1", BODY),
        (POST, f"Content-: {len(BODY)}\r\n Length", BODY),
        (POST, f"{LENGTH}\r\n{CHUNKED}", CHUNKS),
        (POST, f"{CHUNKED}\r\n{LENGTH}", CHUNKS),
        (POST, f"{CHUNKED}\r\n{CHUNKED}", CHUNKS),
        (POST, "Transfer-Encoding: gzip, chunked", CHUNKS),
        (POST, "Transfer-Encoding: identity", BODY),
        ("POST /sql HTTP/1.0", f"Connection: keep-alive\r\n{CHUNKED}", CHUNKS),
    ]:
        assert statuses(*request) == [400], request
    assert file_rows("SELECT n FROM z") == [(1,)]


def unambiguous():
    for request in [
        (POST, f"{LENGTH}\r\n{LENGTH}", BODY),
        (POST, "transfer-encoding: Chunked", CHUNKS),
        (POST, f"{LENGTH}\nX:\r\nX: \té \r\nCookie: a=b; c", BODY),
        ("POST /t/d%65fault/sql? HTTP/1.1", LENGTH, BODY),
        ("GET /admin/receipts?key=a%2Fb%0A%25 HTTP/1.1", "X: a", ""),
    ]:
        assert statuses(*request) == [200, 200], request


globals()[sys.argv[1]]()
