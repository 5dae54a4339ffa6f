"""A proxy on loopback, in front of the test's own mgd, that drops, delays and corrupts.

arm(NAME) picks a fault: a function below, which gets each request from then on and returns the
reply, or None to close the connection without one. Most strike only the first POST /sql, or with
arm(NAME, at=SQL) the first whose statement starts that way.
"""

import http.client
import json
import socket
import threading
from contextlib import closing, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SECRET = "s3cr3t"  # stands in every malformed body, and must reach no message
ID_HEADER = "x-mongreldb-query-id"
FAULTS = {}


@dataclass
class Reply:
    status: int
    body: bytes = b""
    headers: dict = field(default_factory=dict)
    length: int | None = None  # to announce, if not the true one

    def edited(self, change):
        document = json.loads(self.body)
        change(document)
        return Reply(self.status, json.dumps(document).encode(), self.headers)


class Request(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        proxy = self.server
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.is_sql = self.path.endswith("/sql") and (
            not proxy.at or json.loads(self.body).get("sql", "").startswith(proxy.at)
        )
        self.is_status = self.command == "GET" and "/queries/" in self.path
        proxy.sent += self.is_sql
        self.is_first_sql = self.is_sql and proxy.sent == 1
        reply = proxy.fault(self)
        self.close_connection = reply is None or reply.length is not None
        if reply is not None:
            headers = {**reply.headers, "content-length": reply.length or len(reply.body)}
            lines = [f"HTTP/1.1 {reply.status} X", *(f"{k}: {v}" for k, v in headers.items())]
            self.wfile.write("\r\n".join([*lines, "", ""]).encode() + reply.body)

    do_GET = do_POST = do_DELETE = serve

    def handle(self):
        with suppress(ConnectionError):  # clients hang up on replies that they refuse
            super().handle()

    def log_message(self, *_):
        pass

    def forwarder(self):
        """A function that passes this request on, now or later."""
        upstream, headers = self.server.upstream, dict(self.headers)
        method, path, body = self.command, self.path, self.body

        def send():
            with closing(http.client.HTTPConnection(upstream, timeout=60)) as connection:
                connection.request(method, path, body, headers)
                reply = connection.getresponse()
                kept = {k.lower(): v for k, v in reply.getheaders() if k.lower().startswith("x-")}
                return Reply(reply.status, reply.read(), kept)

        return send

    def await_hangup(self):
        self.connection.recv(1)


class Proxy(ThreadingHTTPServer):
    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), Request)
        self.upstream = upstream
        self.host = f"127.0.0.1:{self.server_port}"
        self.arm("forward")
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def arm(self, name, at=""):
        self.at = at
        self.fault, self.sent, self.held, self.broken = FAULTS[name], 0, [], False

    def handle_error(self, request, address):
        self.broken = True
        super().handle_error(request, address)

    def deliver_held(self):
        """Lets the requests that were held back reach the server after all."""
        while self.held:
            self.held.pop()()


def deaf_socket():
    """Owns a port on which every connection is refused."""
    deaf = socket.socket()
    deaf.bind(("127.0.0.1", 0))
    return deaf


def fault(function):
    FAULTS[function.__name__] = function
    return function


@fault
def forward(request):
    return request.forwarder()()


def on_request(function):
    """The function takes the first POST /sql in hand."""
    FAULTS[function.__name__] = lambda r: function(r) if r.is_first_sql else forward(r)
    return function


def on_reply(function):
    """The function changes the server's reply to the first POST /sql."""
    FAULTS[function.__name__] = lambda r: function(forward(r)) if r.is_first_sql else forward(r)
    return function


def on_capabilities(function):
    FAULTS[function.__name__] = lambda r: (
        function(forward(r)) if r.path.endswith("/capabilities") else forward(r)
    )
    return function


@on_request
def drop_request(request):
    return None


@on_request
def delay_request(request):
    request.server.held.append(request.forwarder())


@on_request
def delay_reply(request):
    forward(request)
    request.await_hangup()


@on_request
def send_twice(request):
    forward(request)
    return forward(request)


@on_request
def cancel_first(request):
    """Somebody cancels the query while it is on its way."""
    path, body = request.path, request.body
    cancel = f"queries/{json.loads(body)['query_id']}/cancel"
    request.path, request.body = path.removesuffix("sql") + cancel, b"{}".ljust(len(body))
    forward(request)
    request.path, request.body = path, body
    return forward(request)


@fault
def drop_every_request(request):
    return None if request.is_sql else forward(request)


@fault
def delay_request_and_hide(request):
    """Nothing can be learnt of the request, and nothing stops it from arriving later."""
    return Reply(502) if "/queries/" in request.path else FAULTS["delay_request"](request)


@fault
def overtake(request):
    """The first request arrives just before the second."""
    if request.is_first_sql:
        return delay_request(request)
    if request.is_sql:
        request.server.deliver_held()
    return forward(request)


@fault
def overtake_and_drop(request):
    if request.is_sql and not request.is_first_sql:
        return request.server.deliver_held()
    return overtake(request)


@on_reply
def drop_reply(reply):
    return None


@on_reply
def cut_reply(reply):
    return Reply(reply.status, reply.body[:-2], reply.headers, len(reply.body))


@on_reply
def shorten(reply):
    return Reply(reply.status, reply.body[:-2], reply.headers)


@on_reply
def garbage(reply):
    return Reply(reply.status, f"<html>{SECRET}</html>".encode(), reply.headers)


@on_reply
def plain_rows(reply):
    return Reply(200, json.dumps([{"n": SECRET}]).encode(), reply.headers)


@on_reply
def wrong_id(reply):
    return Reply(reply.status, reply.body, {**reply.headers, ID_HEADER: "0" * 32})


@on_reply
def no_id(reply):
    return Reply(reply.status, reply.body)


@on_reply
def duplicate_key(reply):
    body = reply.body.replace(b'"committed":', b'"committed":false,"committed":', 1)
    return Reply(reply.status, body, reply.headers)


@on_reply
def deny_commit(reply):
    return reply.edited(lambda body: body["outcome"].update(committed=False))


@on_reply
def unsafe_epoch(reply):
    epoch = {"last_commit_epoch": 2**53 + 1, "last_commit_epoch_text": str(2**53 + 1)}
    return reply.edited(lambda body: body["outcome"].update(epoch))


@on_reply
def bad_gateway(reply):
    return Reply(502, SECRET.encode())


@on_reply
def not_found(reply):
    return Reply(404, SECRET.encode(), {"content-type": "text/plain"})


@on_reply
def redirect(reply):
    return Reply(307, b"", {"location": "/sql"})


@on_reply
def huge_error(reply):
    return Reply(500, SECRET.encode() * 400_000, reply.headers)


@fault
def spoil_everything(request):
    reply = forward(request)
    if request.is_sql:
        return None
    return deny_commit(reply) if "/queries/" in request.path else reply


@fault
def cut_reply_and_forget(request):
    """The status and the cancel are answered as for an id that the server never saw."""
    if "/queries/" not in request.path:
        return FAULTS["cut_reply"](request)
    real = request.path.split("/queries/")[1][:32]
    request.path = request.path.replace(real, real[::-1])
    reply = forward(request)
    return Reply(reply.status, reply.body.replace(real[::-1].encode(), real.encode()))


@fault
def drop_reply_and_code(request):
    reply = FAULTS["drop_reply"](request)
    if request.is_status:
        return reply.edited(lambda body: body.update(terminal_error=None))
    return reply


def with_more_keys(value):
    """In every object, but for the values of rows."""
    if isinstance(value, list):
        return [with_more_keys(item) for item in value]
    if not isinstance(value, dict):
        return value
    known = {key: item if key == "rows" else with_more_keys(item) for key, item in value.items()}
    return {"a_first": {SECRET: [1.5, None, True]}, **known, "a_last": SECRET}


@fault
def more_keys(request):
    reply = forward(request)
    if not reply.body.startswith(b"{"):
        return reply
    return Reply(
        reply.status, json.dumps(with_more_keys(json.loads(reply.body))).encode(), reply.headers
    )


@fault
def more_keys_and_drop_reply(request):
    reply = more_keys(request)
    return None if request.is_first_sql else reply


@fault
def newer_code(request):
    reply = forward(request)
    body = reply.body.replace(b"SQL_ERROR", b"A_NEWER_CODE")
    if body != reply.body:
        body = body.replace(b'"retryable":false', b'"retryable":true')
        body = body.replace(b'"category":"execution"', b'"category":"newer"')
    return Reply(reply.status, body, reply.headers)


@fault
def newer_code_and_drop_reply(request):
    reply = newer_code(request)
    return None if request.is_first_sql else reply


@on_capabilities
def no_capabilities(reply):
    return Reply(404)


@on_capabilities
def old_cancellation(reply):
    return reply.edited(lambda body: body["sql_cancellation"].update(version=1))


@on_capabilities
def no_idempotency(reply):
    return reply.edited(lambda body: body.pop("sql_idempotency"))
