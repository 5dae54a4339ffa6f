"""Walks seeded results page by page. The client's checks include Python's count of the bytes."""

import json

from client import Client
from samples import as_json, blob, node, null, real, rng, small_integer, store, text

ROWS = 2000
COLUMNS = [[rng.choice([null, small_integer, real, text, blob])() for _ in range(ROWS)]] + [
    [kind() for _ in range(ROWS)] for kind in (real, text)
]
NAMES = ["plain", 'q"\\\n\x01', "é😀"]
SELECT = 'SELECT c0 AS plain, c1 AS "q""\\\n\x01", c2 AS "é😀" FROM t ORDER BY rowid'


def walk(client, **limits):
    answers = [client.sql(SELECT, pagination={"projection": NAMES, **limits})]
    while cursor := answers[-1].json["next_cursor"]:
        answers.append(client.call("POST", "/sql/continue", {"cursor": cursor}))
    return answers


def check_values(pages):
    rows = [row for page in pages for row in page["rows"]]
    for name, column in zip(NAMES, COLUMNS, strict=True):
        for row, value in zip(rows, column, strict=True):
            if type(value) is float:
                assert float(row[name]) == value, (row, value)
            else:
                assert row[name] == as_json(value), (row, value)


def check_full(page, following):
    info, limits = page["page"], page["page"]["limits"]
    row = json.dumps(following["rows"][0], ensure_ascii=False, separators=(",", ":"))
    size = info["byte_count"] + 1 + len(row.encode())
    assert following["page"]["offset"] == info["offset"] + info["row_count"]
    assert info["row_count"] == limits["rows"] or size > min(limits["bytes"], 4 * limits["tokens"])


client = Client()
store(client, "t", COLUMNS)
answers = []
for limits in (
    {"page_size_rows": 45, "max_page_bytes": 4001},
    {"page_size_rows": ROWS, "max_page_tokens": 1500},
    {"page_size_rows": ROWS, "max_page_bytes": 120000},
):
    walked = walk(client, **limits)
    pages = [answer.json for answer in walked]
    assert len(pages) > 1
    check_values(pages)
    for page, following in zip(pages, pages[1:], strict=False):
        check_full(page, following)
    answers += walked
counts = node("page_bytes.js", b"\n".join(answer.body.strip() for answer in answers))
assert list(map(int, counts)) == [answer.json["page"]["byte_count"] for answer in answers]
