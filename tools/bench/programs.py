"""Running other programs, the measuring ones of native/ among them."""

import json
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
Word = str | int | float | Path
PATIENCE_S = 600


class Failure(Exception):
    """A wrong answer, or a program that failed. It ends the scenario."""


def require(condition: object, problem: str) -> None:
    if not condition:
        raise Failure(problem)


def wait_until(condition: Callable[[], T | None], what: str, seconds: float = 60) -> T:
    end = time.monotonic() + seconds
    while not (value := condition()):
        require(time.monotonic() < end, f"gave up waiting for {what}")
        time.sleep(0.001)
    return value


def elapsed_ms(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) * 1000


@contextmanager
def started(*command: Word, **options: Any) -> Iterator["subprocess.Popen[str]"]:
    """A program that is ended with the block. Its output is captured unless it is redirected."""
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, **options}
    options.setdefault("stderr", subprocess.PIPE)
    with subprocess.Popen([str(word) for word in command], text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(30)
            except subprocess.TimeoutExpired:
                process.kill()


def output_of(process: "subprocess.Popen[str]") -> str:
    """Waits for a program, which must succeed."""
    name = Path(str(process.args[0])).name if isinstance(process.args, list) else process.args
    try:
        output, errors = process.communicate(timeout=PATIENCE_S)
    except subprocess.TimeoutExpired:
        raise Failure(f"{name!s} took more than {PATIENCE_S} s") from None
    require(process.returncode == 0, f"{name!s} exited with {process.returncode}: {errors}")
    return output


def run(*command: Word, **options: Any) -> str:
    with started(*command, **options) as process:
        return output_of(process)


@dataclass(frozen=True)
class Timing:
    """What a measuring program reports."""

    count: int
    rate: float
    median_ms: float
    p99_ms: float

    @staticmethod
    def parse(output: str) -> "Timing":
        return Timing(**json.loads(output))


@dataclass(frozen=True)
class Mix:
    """Queries spread over numbered tenants, as native/mix.h describes."""

    NAME = "t@@@@"

    tenants: int
    skew: float
    keys: int
    writes: float

    @property
    def names(self) -> list[str]:
        return [f"t{number:04}" for number in range(self.tenants)]

    def __str__(self) -> str:
        return f"{self.tenants},{self.skew},{self.keys},{self.writes}"


@dataclass(frozen=True)
class Workload:
    """Whole HTTP requests and their answer, as native/load.c takes them."""

    port: int
    requests: Sequence[str]
    answer: str
    options: Sequence[str] = ()
