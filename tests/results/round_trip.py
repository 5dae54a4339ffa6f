"""Every format returns what was stored, also when a column's types change late in the result."""

import json

from client import Client
from samples import (
    as_json,
    blob,
    exact,
    large_integer,
    node,
    null,
    real,
    rng,
    small_integer,
    store,
    text,
    untag,
)

ROWS = 3000
ANYTHING = [null, small_integer, large_integer, real, text, blob]
# The Arrow type, and the kinds of value in each third of the column.
STEADY = [
    ("Int64", [[small_integer, large_integer]] * 3),
    ("Int64", [[small_integer, null]] * 3),
    ("Float64", [[real, null]] * 3),
    ("Float64", [[small_integer, real, null]] * 3),
    ("Utf8", [[text, null]] * 3),
    ("Binary", [[blob, null]] * 3),
    ("Union", [[large_integer, real]] * 3),
    ("Union", [ANYTHING] * 3),
]
CHANGING = [
    ("Null", [[null]] * 3),
    ("Utf8", [[null], [null], [text]]),
    ("Float64", [[small_integer], [small_integer, null], [real]]),
    ("Union", [[small_integer], [small_integer, real], [large_integer]]),
    ("Union", [[real, small_integer, null], [real], [text]]),
    ("Union", [[text], [blob, null], ANYTHING]),
]
KINDS = STEADY + CHANGING
COLUMNS = [[rng.choice(thirds[3 * row // ROWS])() for row in range(ROWS)] for _, thirds in KINDS]
# It makes several batches, and results that are spooled.
FILLER = "printf('%.*c', 500, 'x')"


def select(count):
    return f"SELECT {', '.join(f'c{i}' for i in range(count))}, {FILLER} FROM t ORDER BY rowid"


def check_json(client):
    plain = client.rows(select(len(KINDS)))
    typed = client.rows(select(len(KINDS)), format="typed")["rows"]
    for i, column in enumerate(COLUMNS):
        assert exact(row[f"c{i}"] for row in plain) == exact(map(as_json, column)), i
        assert exact(untag(row[i]) for row in typed) == exact(column), i


def check_arrow(client):
    cases = [("arrow", len(STEADY)), ("arrow-stream", len(STEADY)), ("arrow", len(KINDS))]
    bodies = [client.sql(select(count), format=form).body for form, count in cases]
    for (form, count), line in zip(cases, node("read_arrow.js", *bodies), strict=True):
        table = json.loads(line)
        assert table["batches"] > 3, form
        assert table["types"] == [kind for kind, _ in KINDS[:count]] + ["Utf8"], table["types"]
        for i, column in enumerate(COLUMNS[:count]):
            if KINDS[i][0] == "Float64":
                column = [value if value is None else float(value) for value in column]
            assert exact(map(untag, table["columns"][i])) == exact(column), (form, i)


def check_large_values(client):
    string, data = "".join(text() for _ in range(20000)), rng.randbytes(700001)
    params = [string, {"blob": data.hex()}]
    assert client.rows("SELECT ? s, ? b", params=params) == [{"s": string, "b": data.hex()}]
    body = client.sql("SELECT ?, ?", params=params, format="arrow").body
    assert json.loads(node("read_arrow.js", body)[0])["columns"] == [[param] for param in params]


client = Client()
store(client, "t", COLUMNS)
check_json(client)
check_arrow(client)
check_large_values(client)
