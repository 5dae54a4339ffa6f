"""The keyword options of queries and handles, and the check that refuses any other."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from typing import IO, TypedDict

Path = str | os.PathLike[str]


class OpenOptions(TypedDict, total=False):
    tenant: str | None
    bearer_token: str | None
    username: str | None
    password: str | None
    ca_file: Path | None
    default_query_timeout: float | None  # seconds
    transport_timeout: float | None  # seconds
    create: bool  # make a missing data directory
    start: bool  # False: fail, rather than start a private mgd
    mgd_path: Path | None


class Control(TypedDict, total=False):
    """What every query takes."""

    timeout_ms: float | None
    query_id: str | None
    transport_timeout: float | None  # seconds
    max_bytes: int | None


class SqlOptions(Control, total=False):
    max_rows: int | None
    read_only: bool
    atomic: bool
    idempotency_key: str | None


class PageOptions(SqlOptions, total=False):
    page_rows: int
    page_bytes: int | None
    page_tokens: int | None
    projection: Sequence[str] | None


class CallOptions(TypedDict, total=False):
    upload: IO[bytes] | None
    download: IO[bytes] | None
    progress: Callable[[int, int | None], object] | None
    timeout: float | None  # seconds


def checked(options: Mapping[str, object], kind: type, /, *others: str) -> Mapping[str, object]:
    """The options, if that TypedDict has them all. The others are the caller's own keywords."""
    for name in options:
        if name not in kind.__annotations__:
            from difflib import get_close_matches

            known = [*kind.__annotations__, *others]
            close = get_close_matches(name.lower(), known, 1)
            hint = f"did you mean {close[0]!r}?" if close else "the options are " + ", ".join(known)
            raise TypeError(f"unknown option {name!r}; {hint}")
    return options
