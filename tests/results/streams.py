"""streams.py SCENARIO: readers of an Arrow stream that pause, stop or leave."""

import http.client
import json
import sys

from client import Client
from samples import node

SERIES = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c LIMIT {}) "
# Far more than the pipe and the sockets hold.
LARGE = SERIES.format(500) + "SELECT n, zeroblob(100000) FROM c"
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


def early_rows():
    query_id, response = open_stream(SERIES.format(-1) + "SELECT n FROM c WHERE n < 3")
    # The values of the last buffer end the batch.
    body = b""
    while not body.endswith((2).to_bytes(8, "little")):
        more = response.read1()
        assert more, "the stream ended"
        body += more
    table = json.loads(node("read_arrow.js", body + END_MARKER)[0])
    assert table["columns"] == [[{"int": "1"}, {"int": "2"}]], table
    assert control.cancel(query_id)["cancel_outcome"] == "accepted"


globals()[sys.argv[1]]()
