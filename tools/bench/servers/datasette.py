from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode

from .. import data
from ..programs import Word, Workload
from .process import serving


@contextmanager
def serve(prefix: Path, database: Path, directory: Path) -> Iterator[Workload]:
    """Gives the point reads."""
    command: list[Word] = [prefix / "bin/datasette", database, "--host", "127.0.0.1", "--port", 0]
    with serving(command, directory / "log", r"running on http://127.0.0.1:(\d+) ") as (_, ready):
        query = urlencode({"sql": data.READ.format(":id"), "_shape": "array"})
        path = f"/{database.stem}.json?{query}&id={data.KEY_MARK}"
        request = f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n"
        yield Workload(int(ready[1]), [request], f'[{{"v": {data.VALUE_MARK}}}]')
