"""Inserts FIRST to LAST under the ids of helpers.bash, and prints how many committed in a row."""

import http.client
import sys
from contextlib import suppress

from client import Client

first, last = map(int, sys.argv[1:])
client = Client()
committed = 0
with suppress(OSError, http.client.HTTPException):
    for n in range(first, last + 1):
        if client.sql(f"INSERT INTO t VALUES ({n})", query_id=f"abcd{n:028d}").status != 200:
            break
        committed += 1
print(committed)
