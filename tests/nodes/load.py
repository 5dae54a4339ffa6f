"""Writes for a move to carry."""

from pathlib import Path

from client import Client, new_id


def fill(token, count):
    """Leaves many receipts, and prints their ids. All but the first are replays."""
    client = Client(token)
    for _ in range(int(count)):
        query_id = new_id()
        client.rows("INSERT INTO t VALUES (0)", query_id=query_id, idempotency_key="fill")
        print(query_id)


def all_committed(token, path):
    client = Client(token)
    for query_id in Path(path).read_text().split():
        assert client.status(query_id)["committed"], query_id
