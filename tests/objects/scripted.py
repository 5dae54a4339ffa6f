"""A server on loopback that answers each request with the next of its arguments.

It prints its port, and then a line for each request: its connection's number, method and path.
It speaks TLS if $CERTIFICATE names a file with a certificate and its key.
"""

import http.server
import itertools
import os
import ssl
import sys
import threading


def error(code):
    return f"<Error><Code>{code}</Code><Message>Said &amp; done.</Message></Error>"


def page(key, token=""):
    more = f"<NextContinuationToken>{token}</NextContinuationToken>" if token else ""
    return (
        f"<ListBucketResult><IsTruncated>{str(bool(token)).lower()}</IsTruncated>{more}"
        f"<Contents><Key>{key}</Key><Size>3</Size></Contents></ListBucketResult>"
    )


BEGUN = "InitiateMultipartUploadResult"
COMPLETE = "CompleteMultipartUploadResult"
REPLIES = {
    "ok": (200, "abc"),
    "slow-down": (503, error("SlowDown")),
    "conflict": (409, error("ConditionalRequestConflict")),
    "denied": (403, error("AccessDenied")),
    "exists": (412, error("PreconditionFailed")),
    "no-such-page": (404, "<html>Not found</html>"),
    "first-page": (200, page("k1", "a+b/c= &amp;")),
    "last-page": (200, page("k2")),
    "kept": (200, f"<DeleteResult>{error('AccessDenied')}</DeleteResult>"),
    "begun": (200, f"<{BEGUN}><UploadId>u/1</UploadId></{BEGUN}>"),
    "late-error": (200, '\n  <?xml version="1.0"?>' + error("InternalError")),
    "complete": (200, f"<{COMPLETE}><ETag>e</ETag></{COMPLETE}>"),
}
script = iter(sys.argv[1:])
connections = itertools.count(1)


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def setup(self):
        super().setup()
        self.number = next(connections)

    def answer(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        token = self.headers.get("x-amz-security-token")
        signed = token and "x-amz-security-token" in self.headers["Authorization"]
        print(self.number, self.command, self.path, *([token] if signed else []), flush=True)
        step = next(script)
        if step == "hang":
            threading.Event().wait()
        self.close_connection = step in ("drop", "cut")
        if step != "drop":
            status, body = REPLIES.get(step, REPLIES["ok"])
            self.send_response_only(status)
            self.send_header("ETag", '"e"')
            self.send_header("Content-Length", len(body) + (step == "cut"))
            self.end_headers()
            self.wfile.write(body.encode())

    do_GET = do_PUT = do_POST = do_DELETE = answer


server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
if "CERTIFICATE" in os.environ:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(os.environ["CERTIFICATE"])
    server.socket = tls.wrap_socket(server.socket, server_side=True)
print(server.server_port, flush=True)
server.serve_forever()
