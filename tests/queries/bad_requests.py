from client import Client, new_id

WRITE = "INSERT INTO t VALUES (1)"
OPEN = b'{"sql": "INSERT INTO t VALUES (1)"'

NOT_JSON = [
    b"",
    OPEN,
    OPEN + b"} trailing",
    OPEN + b",}",
    OPEN + b', "sql": "SELECT 1"}',
    OPEN + b', "x": {"a": 1, "a": 2}}',
    OPEN + b', "timeout_ms": NaN}',
    OPEN + b', "timeout_ms": Infinity}',
    OPEN + b', "x": "\xff"}',
    OPEN + b', "x": ' + b"[" * 100_000 + b"]" * 100_000 + b"}",
]
WRONG_TYPES = [
    [WRITE],
    {},
    {"sql": 1},
    {"sql": WRITE, "timeout_ms": "soon"},
    {"sql": WRITE, "atomic": "yes"},
    {"sql": WRITE, "params": "a"},
    {"sql": WRITE, "format": 1},
]
BAD_OPTIONS = [
    {"timeout_ms": 0},
    {"timeout_ms": -1},
    {"timeout": 0},
    {"max_output_rows": 0},
    {"max_output_bytes": 0},
    {"format": "xml"},
]
BAD_IDS = ["", "abc", "g" * 32, "a" * 33, "a" * 31 + "\0"]


def are_refused():
    client = Client()
    for body in NOT_JSON:
        answer = client.call("POST", "/sql", body)
        assert answer.status == 400, answer
    for body in WRONG_TYPES:
        answer = client.call("POST", "/sql", body)
        assert answer.status in (400, 422), answer
    answer = client.call("POST", "/sql", {"sql": WRITE}, {"Content-Type": "text/plain"})
    assert answer.status == 415, answer

    for options in BAD_OPTIONS:
        query_id = new_id()
        error = client.sql(WRITE, query_id=query_id, **options).json["error"]
        assert (error["code"], error["query_id"]) == ("INVALID_QUERY_OPTIONS", query_id), error
        assert next(iter(options)) in error["message"], error
    answers = [client.sql(WRITE, query_id=bad) for bad in BAD_IDS]
    answers.append(client.call("POST", "/sql", {"sql": WRITE}, {"X-MongrelDB-Query-ID": "abc"}))
    for answer in answers:
        assert answer.json["error"]["code"] == "INVALID_QUERY_OPTIONS", answer
        assert answer.json["query_id"] is None, answer
    answer = Client(session="s" * 257).sql(WRITE)
    assert answer.json["error"]["code"] == "INVALID_QUERY_OPTIONS", answer
