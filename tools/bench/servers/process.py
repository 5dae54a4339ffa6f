import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..programs import Word, require, started, wait_until


@contextmanager
def serving(
    command: list[Word], log: Path, ready: str, **options: Any
) -> Iterator[tuple["subprocess.Popen[str]", re.Match[str]]]:
    """Starts a server, and waits for the pattern in its log."""
    with (
        log.open("w") as file,
        started(*command, stdout=subprocess.DEVNULL, stderr=file, **options) as process,
    ):

        def announcement() -> re.Match[str] | None:
            gone, text = process.poll() is not None, log.read_text(errors="replace")
            require(not gone, f"{command[0]} did not start: {text}")
            return re.search(ready, text)

        yield process, wait_until(announcement, f"{command[0]} to start")


def name_of(pid: int) -> str | None:
    """None if it has gone."""
    try:
        return Path(f"/proc/{pid}/comm").read_text().strip()
    except (FileNotFoundError, ProcessLookupError):
        return None


def memory_mib(pid: int, file: str, *fields: str) -> float:
    """The sum of these fields of a file under /proc/PID."""
    text = Path(f"/proc/{pid}/{file}").read_text()
    sizes = dict(re.findall(r"^(\w+):\s+(\d+) kB", text, re.MULTILINE))
    return sum(int(sizes[field]) for field in fields) / 1024
