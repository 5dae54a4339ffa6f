"""What a `mudguard://` URL says: a target, and the options of Database."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from sqlalchemy import URL
from sqlalchemy.exc import ArgumentError
from sqlalchemy.util import asbool

_OPTIONS: dict[str, Callable[[str], object]] = {
    "tenant": str,
    "tls": asbool,
    "ca_file": str,
    "default_query_timeout": float,
    "transport_timeout": float,
    "create": asbool,
    "start": asbool,
    "mgd_path": str,
}


def _options(url: URL) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for name, value in url.query.items():
        if name not in _OPTIONS:
            raise ArgumentError(f"unknown option {name!r}; a URL takes {', '.join(_OPTIONS)}")
        if not isinstance(value, str):
            raise ArgumentError(f"the URL gives {name} more than once")
        try:
            options[name] = _OPTIONS[name](value)
        except ValueError as cause:
            raise ArgumentError(f"the URL's {name} cannot be {value!r}") from cause
    if url.username and url.password is None:
        # SQLAlchemy hides only the password when it prints a URL.
        raise ArgumentError("the URL has no password; write USER:PASSWORD@, or :TOKEN@ for a token")
    if url.username:
        options.update(username=url.username, password=url.password)
    elif url.password:
        options.update(bearer_token=url.password)
    return options


def parse(url: URL) -> tuple[str, dict[str, Any]]:
    options = _options(url)
    if not url.host:
        if not url.database or url.database == ":memory:" or url.port or "tls" in options:
            raise ArgumentError(
                "write mudguard://:TOKEN@HOST:PORT/TENANT for a server, "
                "or mudguard:///DIRECTORY for a data directory"
            )
        return url.database, options
    *prefix, tenant = (url.database or "").rstrip("/").split("/")
    if prefix[-1:] == ["t"]:  # as in the URL that other drivers take
        prefix.pop()
    if tenant and options.setdefault("tenant", tenant) != tenant:
        raise ArgumentError(f"the URL names two tenants, {tenant!r} and {options['tenant']!r}")
    origin = URL.create(
        "https" if options.pop("tls", True) else "http", host=url.host, port=url.port
    )
    return "/".join([str(origin), *prefix]), options
