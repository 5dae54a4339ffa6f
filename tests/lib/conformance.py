"""Holds an HTTP exchange against the wire protocol: which body and headers its route owes."""

import json
import os
import re
import sys

import bodies
import vocabulary
from bodies import Violation, require, same

ID_HEADER = "x-mongreldb-query-id"
CONTROL_BODY_LIMIT = 1 << 20
SMALL_REQUEST = 16 << 10
ARROW_FILE = "application/vnd.apache.arrow.file"
ARROW_STREAM = "application/vnd.apache.arrow.stream"


class Exchange:
    """A request and its whole response. Headers are lists of (name, value)."""

    def __init__(self, method, path, sent_headers, sent, status, headers, body):
        self.method, self.path, self.status, self.body = method, path, status, body
        self.sent_headers = {name.lower(): value for name, value in sent_headers}
        self.headers = [(name.lower(), value) for name, value in headers]
        self.sent = sent
        self._json = None

    def header(self, name):
        values = [value for key, value in self.headers if key == name.lower()]
        require(len(values) <= 1, f"the header {name} is repeated")
        return values[0] if values else None

    @property
    def type(self):
        return (self.header("content-type") or "").partition(";")[0]

    @property
    def json(self):
        if self._json is None:
            same(self.type, "application/json", "Content-Type")
            self._json = bodies.parse(self.body)
        return self._json

    def request_members(self):
        """None unless the request is a JSON object."""
        try:
            members = json.loads(self.sent.decode(errors="replace"), parse_int=float)
        except (ValueError, RecursionError):
            return None
        if type(members) is not dict:
            return None
        return {key: value for key, value in members.items() if value is not None}

    def __repr__(self):
        message = re.search(rb'"message":"(.*?)",', self.body[:CONTROL_BODY_LIMIT])
        answer = (message[1] + b"\n     " if message else b"") + self.body[:1500]
        return (
            f"{self.method} {self.path} {self.sent[:300].decode(errors='replace')}\n"
            f"  -> {self.status} {answer.decode(errors='replace')}"
        )


def about_query(x, query_id):
    require(len(x.body) <= CONTROL_BODY_LIMIT, "a control body is over 1 MiB")
    same(x.json["query_id"], query_id, "query_id")
    same(x.header(ID_HEADER), query_id, "the id header")


def path_id(text):
    return text.lower() if bodies.is_id(text.lower()) else None


def is_referral(x):
    """These say nothing of the query: its tenant is moving, or several tenants have the id."""
    ambiguous = x.status == 409 and "query_id" not in x.json and not x.path.startswith("/t/")
    if x.status == 423 or ambiguous:
        bodies.short_form(x.json, "QUERY_ID_CONFLICT" if ambiguous else "TENANT_SUSPENDED")
    return x.status == 423 or ambiguous


def check_status(x, query_id):
    if is_referral(x) or x.status == 503:
        return
    require(x.status in (200, 404), "a status is neither 200 nor 404")
    (bodies.status if x.status == 200 else bodies.not_found)(x.json)
    about_query(x, path_id(query_id))


def check_cancel(x, query_id):
    if is_referral(x):
        return
    if x.status == 404:
        bodies.not_found(x.json)
    elif x.status == 429:
        bodies.envelope(x.json, x.status)
    else:
        bodies.cancel(x.json, x.status)
    about_query(x, path_id(query_id))


def check_id_header(x, request):
    query_id = x.header(ID_HEADER)
    require(bodies.is_id(query_id), "the id header is missing or malformed")
    key = "operation_id" if x.path.endswith("/continue") else "query_id"
    asked = request.get(key, x.sent_headers.get(ID_HEADER, query_id))
    same(query_id, str(asked).lower(), "the id header")


def check_epoch_header(x, outcome):
    same(x.header("x-mudguard-epoch"), outcome["last_commit_epoch_text"], "X-Mudguard-Epoch")


def check_failure(x, request):
    body = x.json if x.type == "application/json" else None
    if type(body) is dict and set(body) != {"error"}:
        bodies.envelope(body, x.status)
        about_query(x, body["query_id"])
        if body["query_id"] is not None:
            check_id_header(x, request or {})
    elif x.status == 413:
        bodies.short_form(body, "REQUEST_BODY_TOO_LARGE")
    elif x.status == 503 and len(x.sent) > SMALL_REQUEST:
        bodies.short_form(body, "QUERY_REGISTRY_FULL")  # Refused unread, so it has no id.
    elif x.status == 404:
        in_session = "x-session-id" in x.sent_headers or "/sessions/" in x.path
        require(in_session and x.type == "text/plain", "a 404 that is not about a session")
    else:
        require(x.status in (400, 415, 422), "a failure lacks the error envelope")


def check_receipt(x, request):
    extra = vocabulary.TYPED_RESULT_KEYS | {"results"} if request.get("format") == "typed" else ()
    body = x.json
    bodies.receipt(body, extra)
    same(body["query_id"], x.header(ID_HEADER), "query_id")
    same(x.header("x-mongreldb-original-query-id"), body["original_query_id"], "the original id")
    same(x.header("idempotency-persisted"), "true", "Idempotency-Persisted")
    replayed = json.dumps(body["idempotency_replayed"])
    same(x.header("idempotency-replayed"), replayed, "Idempotency-Replayed")
    check_epoch_header(x, body)


def check_first_page(x, request):
    bodies.page(x.json)
    same(x.json["page"]["offset"], 0, "the first offset")
    same(x.json["page"]["projection"], request["pagination"].get("projection"), "projection")
    same("columns" in x.json, request.get("format") == "typed", "having columns")


def check_rows(x, request):
    form = request.get("format", "json")
    if form == "arrow-stream":
        same(x.type, ARROW_STREAM, "Content-Type")
        require(x.body.endswith(b"\xff\xff\xff\xff\0\0\0\0"), "a stream lacks its end marker")
        return
    same(x.header("content-length"), str(len(x.body)), "Content-Length")
    if form == "arrow":
        same(x.type, ARROW_FILE, "Content-Type")
        framed = x.body.startswith(b"ARROW1\0\0") and x.body.endswith(b"ARROW1")
        require(framed or not x.body, "an Arrow file lacks its magic")
    elif form == "typed":
        bodies.typed(x.json)
        same(x.json["query_id"], x.header(ID_HEADER), "query_id")
        check_epoch_header(x, x.json["outcome"])
    else:
        bodies.rows(x.json)


def check_sql(x, request):
    require(bodies.matches(x.header("x-mudguard-timeout-ms"), "[0-9]+"), "no effective timeout")
    if "idempotency_key" in request or "idempotency-key" in x.sent_headers:
        check_receipt(x, request)
    elif "pagination" in request:
        check_first_page(x, request)
    else:
        check_rows(x, request)


def registered(check_success):
    """A route whose request is a query, with an id."""

    def check_query(x):
        request = x.request_members() if x.sent else {}
        if x.status != 200:
            check_failure(x, request)
            return
        require(request is not None, "a request that is not a JSON object succeeded")
        check_id_header(x, request)
        check_success(x, request)

    return check_query


def check_capabilities(x):
    expected = json.dumps(vocabulary.CAPABILITIES, sort_keys=True)
    same(json.dumps(x.json, sort_keys=True), expected, "the capabilities")


def check_new_session(x):
    if x.status == 200:
        bodies.closed(x.json, {"session_id"})
        require(bodies.is_id(x.json["session_id"]), "session_id is malformed")


def has_keys(*keys):
    return lambda x, _: bodies.closed(x.json, keys)


ROUTES = {
    "GET /capabilities": check_capabilities,
    "GET /kit/schema": lambda x: same(x.json, {"tables": {}}, "the schema"),
    "POST /sql": registered(check_sql),
    "POST /sql/continue": registered(lambda x, _: bodies.page(x.json)),
    "GET /queries/([^/]+)": check_status,
    "POST /queries/([^/]+)/cancel": check_cancel,
    "POST /sessions": check_new_session,
    "POST /sessions/[^/]+/prepare": registered(has_keys("prepared", "statement_id")),
    "POST /sessions/[^/]+/execute": registered(check_rows),
    "DELETE /sessions/[^/]+/statements/[^/]+": registered(has_keys("deallocated")),
}


def check_route(x):
    prefix, path = re.fullmatch("(/t/[^/]*)?([^?]*).*", x.path, re.DOTALL).groups()
    if x.status == 401:
        same(x.body, b"", "the body of a 401")
        return
    if x.status == 503 and x.sent_headers.get("authorization", "").startswith("Basic "):
        if x.header("retry-after"):
            return  # The password could not be checked yet.
    if x.status == 503 and x.type == "text/plain" and re.search(b"receipts/|archive", x.body):
        return  # With no history to consult or add to, any status would be a guess.
    if x.status == 404 and x.header(ID_HEADER) is None and b'"outcome"' not in x.body:
        if prefix or b"tenant" in x.body:
            return  # No such tenant, on any route.
    if x.status == 403 and {"origin", "sec-fetch-site"} & set(x.sent_headers):
        return  # From another site, on any route.
    if x.status == 400 and x.header(ID_HEADER) is None and x.body.startswith(b'{"error":"unknown '):
        bodies.closed(x.json, {"error"})
        return  # A name that the route does not take.
    for pattern, check_answer in ROUTES.items():
        if match := re.fullmatch(pattern, f"{x.method} {path}"):
            check_answer(x, *match.groups())
            return
    if x.type == "application/json" and x.method != "HEAD":
        bodies.parse(x.body)


def check(exchange):
    """Raises Violation, naming the rule and showing the exchange."""
    try:
        check_route(exchange)
    except (Violation, KeyError, TypeError, AttributeError) as error:
        rule = error if isinstance(error, Violation) else f"a member has a wrong type ({error!r})"
        raise Violation(f"protocol violation: {rule}\n  {exchange!r}") from None


def read(path):
    if not os.path.exists(path):
        return b""
    with open(path, "rb") as file:
        return file.read()


def header_list(lines):
    return [(name, value.strip()) for name, _, value in (line.partition(":") for line in lines)]


def load(record):
    """An exchange that http.bash recorded, or None if the transfer broke."""
    done = read(record + ".done").decode(errors="replace").rstrip("\n")
    if not done.startswith("0 "):
        return None
    _, method, path = done.split(" ", 2)
    last_head = read(record + ".head").decode("latin-1").strip().split("\r\n\r\n")[-1]
    status_line, *lines = last_head.split("\r\n")
    sent_headers = header_list(read(record + ".headers").decode("latin-1").splitlines())
    sent, body = read(record + ".sent"), read(record + ".body")
    status = int(status_line.split()[1])
    return Exchange(method, path, sent_headers, sent, status, header_list(lines), body)


def main():
    """Checks every exchange recorded in the directory that the command line names."""
    violations = []
    for name in sorted(os.listdir(sys.argv[1])):
        record, suffix = os.path.splitext(os.path.join(sys.argv[1], name))
        try:
            if suffix == ".done" and (exchange := load(record)):
                check(exchange)
        except Violation as violation:
            violations.append(str(violation))
    sys.exit("\n".join(violations[:5]) or 0)
