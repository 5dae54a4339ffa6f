"""The driver of the Python package. tests/clients/runner.py describes what a driver does."""

import struct
import sys
from contextlib import suppress

import mudguard

NUMBERS = ("timeout_ms", "max_rows", "max_bytes", "read_only", "page_rows")


def parse_value(written):
    kind, _, text = written.partition(":")
    if kind in ("null", "int"):
        return int(text) if text else None
    data = bytes.fromhex(text)
    if kind == "real":
        return struct.unpack(">d", data)[0]
    return data.decode(errors="surrogateescape") if kind == "text" else data


def show_value(value):
    match value:
        case None:
            return "null"
        case int():
            return f"int:{value}"
        case float():
            return "real:" + struct.pack(">d", value).hex()
        case str():
            return "text:" + value.encode(errors="surrogateescape").hex()
    return "blob:" + value.hex()


def show_receipt(receipt):
    yield "committed", {True: "yes", False: "no", None: "unknown"}[receipt.committed]
    yield "committed_statements", receipt.committed_statements
    yield "epoch", receipt.last_commit_epoch


def show(answer):
    if isinstance(answer, mudguard.Receipt):
        return [*show_receipt(answer)]
    if isinstance(answer, bytes):
        return [*show_receipt(answer.receipt), ("body", answer.hex())]
    pages = answer if isinstance(answer, list) else [answer]
    return [
        *show_receipt(pages[0].receipt),
        ("replayed", int(pages[0].replayed)),
        ("pages", len(pages)),
        *(("column", name) for name in pages[0].columns),
        *(("row", ",".join(map(show_value, row))) for page in pages for row in page),
    ]


def read_query(fields):
    values = [parse_value(value) for key, value in fields if key == "param"]
    names = [value for key, value in fields if key == "param_name"]
    options = {k: int(v) if k in NUMBERS else v for k, v in fields if not k.startswith("param")}
    if "transport_timeout_ms" in options:
        options["transport_timeout"] = int(options.pop("transport_timeout_ms")) / 1000
    return options.pop("sql"), dict(zip(names, values, strict=True)) if names else values, options


class RollBack(Exception):
    pass


def run_block(session, words):
    """Takes the words as far as the end of this block, even if it fails before that."""
    depth, own = 1, []
    while depth > 0:
        own.append(next(words))
        depth += {"begin": 1, "commit": -1, "rollback": -1}.get(own[-1], 0)
    words = iter(own)
    with session.transaction():
        for word in words:
            if word == "begin":
                with suppress(mudguard.Error, RollBack):
                    run_block(session, words)
            elif word == "rollback":
                raise RollBack
            elif word != "commit":
                session.sql(word)


class Driver:
    db = session = started = None

    def open(self, fields):
        given = dict(fields)
        self.db = mudguard.Database(
            given["target"],
            tenant=given.get("tenant"),
            bearer_token=given.get("token"),
            username=given.get("user"),
            password=given.get("password"),
            default_query_timeout=int(given.get("default_timeout_ms", 0)) / 1000 or None,
            create=True,
        )

    def open_session(self, _):
        self.session = self.db.session()

    def query(self, fields):
        sql, params, options = read_query(fields)
        db, action = self.session or self.db, options.pop("action", None)
        if action == "script":
            return show(db.run_script(sql, params, options.pop("read_only", False), **options))
        if action:
            return show(getattr(db, action)(options.pop("name"), sql, **options))
        if options.pop("format", None):
            return show(db.sql_arrow(sql, params, **options))
        if "page_rows" in options:
            return show(list(db.sql_pages(sql, params, **options)))
        run = db.execute_idempotent_sql if "idempotency_key" in options else db.sql
        return show(run(sql, params, **options))

    def transaction(self, fields):
        with suppress(RollBack):
            run_block(self.session, (word for _, word in fields))
            return show(self.session.commit_receipt)
        return [("committed", "no")]

    def start(self, fields):
        sql, params, options = read_query(fields)
        self.started = (self.session or self.db).start_sql(sql, params, **options)

    def cancel(self, _):
        self.started.cancel()

    def wait(self, _):
        return show(self.started.result())

    def close(self, _):
        for handle in filter(None, [self.session, self.db]):
            handle.close()
        self.db = self.session = None


def main():
    driver = Driver()
    for line in sys.stdin:
        verb, *fields = line.rstrip("\n").split("\t")
        obey = getattr(driver, "open_session" if verb == "session" else verb)
        try:
            answer = [("kind", "ok"), *(obey([field.split("=", 1) for field in fields]) or [])]
        except mudguard.Error as error:
            answer = [("kind", error.kind), ("code", error.code), *show_receipt(error)]
            answer.append(("message", " ".join(error.message.split())))
        print(*(f"{key}={value}" for key, value in answer), sep="\t", flush=True)


main()
