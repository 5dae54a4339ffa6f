"""streams.py SCENARIO: Arrow streams that fail, and readers that pause, stop or leave."""

import http.client
import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

from client import Client, new_id

SERIES = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c LIMIT {}) "
# Far more than the pipe and the sockets hold.
LARGE = SERIES.format(500) + "SELECT n, zeroblob(100000) FROM c"
# Gives two rows at once, and never ends.
TWO_ROWS = SERIES.format(-1) + "SELECT n FROM c WHERE n < 3"
END_MARKER = b"\xff\xff\xff\xff\0\0\0\0"
control, reader = Client(), Client()


def open_stream(sql, **options):
    query_id = reader.start(sql, format="arrow-stream", **options)
    response = reader.connection.getresponse()
    assert response.status == 200, response.read()
    return query_id, response


def ending(query_id):
    status = control.wait_for_state(query_id, "completed", "failed", "cancelled")
    return status["status"], status["cancellation_reason"]


def back_pressure():
    query_id, response = open_stream(LARGE)
    # The same query, read at once, ends while the first one waits.
    whole = control.sql(LARGE, format="arrow-stream").body
    assert control.status(query_id)["terminal_state"] is None
    body = response.read()
    assert body.endswith(END_MARKER) and abs(len(body) - len(whole)) < 100000
    assert body.count(bytes(100000)) == 500
    assert ending(query_id) == ("completed", "none")


def drop():
    query_id, response = open_stream(LARGE)
    response.read(1000)
    response.close()
    reader.close()
    assert ending(query_id) == ("cancelled_before_commit", "client_disconnected")


def slow_reader():
    query_id, response = open_stream(LARGE, timeout_ms=1500)
    assert ending(query_id) == ("deadline_before_commit", "deadline")
    try:
        response.read()
    except (http.client.IncompleteRead, ConnectionResetError):
        return
    sys.exit("the stream ended as if it were complete")


class Bare:
    """A stream over HTTP/1.0, as a proxy may ask for it: no chunks show where it should end."""

    def __init__(self, sql, **options):
        self.id, self.body = new_id(), b""
        body = json.dumps({"sql": sql, "format": "arrow-stream", "query_id": self.id, **options})
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(30)
        os.chdir(os.environ["DATA"])
        self.socket.connect("mgd.sock")
        head = f"POST /sql HTTP/1.0\r\nContent-Length: {len(body)}\r\n\r\n"
        self.socket.sendall((head + body).encode())
        self.file = self.socket.makefile("rb")
        assert b" 200 " in self.file.readline()
        while self.file.readline().strip():
            pass

    def wait_for_rows(self):
        while b"\1\0\0\0\0\0\0\0\2\0\0\0\0\0\0\0" not in self.body:
            more = self.file.read1()
            assert more, "the stream ended"
            self.body += more
        return self

    def rest(self):
        return self.body + self.file.read()


def read(*bodies):
    """For each, [rows that Apache Arrow's reader gives, whether it then fails]."""
    script = Path(__file__).with_name("read_stream.js")
    text = "\n".join(body.hex() for body in bodies)
    return json.loads(subprocess.check_output(["node", script], input=text, text=True))


def early_rows():
    stream = Bare(TWO_ROWS).wait_for_rows()
    assert control.cancel(stream.id)["cancel_outcome"] == "accepted"
    assert read(stream.rest()) == [[2, True]]


def failures():
    # More comes first than the pipe holds, since a failure drops what is still in there.
    late = SERIES.format(400000) + "SELECT iif(n < 400000, n, {}) FROM c"
    bodies = [
        Bare(late.format("'text'")).rest(),
        Bare(late.format("abs(-9223372036854775808)")).rest(),
        Bare(late.format("n"), max_output_rows=399999).rest(),
        Bare(late.format("n"), max_output_bytes=2800000).rest(),
        Bare(TWO_ROWS, timeout_ms=1500).rest(),
    ]
    stream = Bare(TWO_ROWS).wait_for_rows()
    os.kill(control.live_queries()[stream.id]["pid"], signal.SIGKILL)
    bodies.append(stream.rest())
    stream = Bare(TWO_ROWS).wait_for_rows()
    assert control.call("POST", "/admin/drain").status == 200
    bodies.append(stream.rest())
    for case, (rows, failed) in enumerate(read(*bodies)):
        assert rows > 0 and failed, (case, rows)


def stalled_reader():
    stream = Bare(LARGE)
    stream.body = stream.file.read(700000)
    control.cancel(stream.id)
    [[rows, failed]] = read(stream.rest())
    assert 0 < rows < 500 and failed, rows


def server_killed():
    stream = Bare(TWO_ROWS).wait_for_rows()
    os.kill(control.call("GET", "/admin/status").json["pid"], signal.SIGKILL)
    assert read(stream.rest()) == [[2, True]]


def ends_after_a_batch():
    body = Bare("SELECT 1, 2.5, 'a', NULL, zeroblob(600000)").rest()
    assert read(body) == [[1, False]]
    exact = Bare("SELECT 1, 2.5, 'a', NULL, zeroblob(600000)", max_output_bytes=len(body))
    assert exact.rest() == body


def every_cut():
    body = Bare("SELECT 1 AS n, 'a' AS s UNION ALL SELECT 2, NULL").rest()
    assert read(body) == [[2, False]]
    program = os.environ["BUILD"] + "/tests/broken-streams"
    lines = subprocess.check_output([program], input=body[: -len(END_MARKER)]).splitlines()
    assert len(lines) == len(body) - len(END_MARKER) + 1
    results = read(*(bytes.fromhex(line.decode()) for line in lines))
    assert results == [[0, True]] * (len(lines) - 1) + [[2, True]], results


globals()[sys.argv[1]]()
