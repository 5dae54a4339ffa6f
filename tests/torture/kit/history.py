"""What the clients asked for and were told, and the checks of that against the database files."""

import sqlite3
from collections import Counter, defaultdict, namedtuple
from contextlib import closing
from dataclasses import dataclass, field

from kit.server import require

ACCOUNTS, OPENING_BALANCE = 8, 1000
# Nothing here is unique but the rowid, so a write that runs twice shows.
SCHEMA = f"""
CREATE TABLE accounts(id INTEGER PRIMARY KEY, balance);
CREATE TABLE entries(n INTEGER PRIMARY KEY, tag, part, source, target, amount, memo);
CREATE TRIGGER move AFTER INSERT ON entries BEGIN
  UPDATE accounts SET balance = balance - new.amount WHERE id = new.source;
  UPDATE accounts SET balance = balance + new.amount WHERE id = new.target;
END;
INSERT INTO accounts VALUES {", ".join(f"({n}, {OPENING_BALANCE})" for n in range(ACCOUNTS))}"""

Answer = namedtuple("Answer", "commits epoch first_index last_index")
NOT_COMMITTED = Answer(0, None, None, None)


def answer_in(outcome):
    if not outcome["committed"]:
        return NOT_COMMITTED
    keys = "committed_statements", "last_commit_epoch"
    keys += "first_commit_statement_index", "last_commit_statement_index"
    return Answer(*(outcome[key] for key in keys))


@dataclass(slots=True)
class Attempt:
    """One request. Its times are positions on the tape."""

    tenant: str
    id: str
    begun: int
    answer: Answer = None
    answered: int = None
    aimed_at: bool = False  # by a cancel
    cancel_won: bool = False
    reason: str = None  # for which it was cancelled
    copy: tuple = None  # the request, if the network may yet deliver it, or deliver it again

    @property
    def name(self):
        return self.tenant, self.id


@dataclass(slots=True)
class Write:
    """Adds `parts` entries that carry its tag. Only one with a key has more than one attempt, and
    only a script more than one commit."""

    tenant: str
    kind: str
    tag: str
    parts: int
    attempts: list = field(default_factory=list)


@dataclass(slots=True)
class Read:
    """It showed that many entries, and the (tag, part) of the last."""

    tenant: str
    count: int
    last: tuple
    answered: int


def check_reads(reads, tenant, entries):
    for read in reads:
        if read.tenant == tenant and read.count:
            kept = entries[read.count - 1 : read.count] == [read.last]
            require(kept, "a read showed a commit that was then lost:", read)


def check_cancels(write):
    for attempt in write.attempts:
        require(
            attempt.reason != "client_request" or attempt.aimed_at,
            "stopped by another query's cancel:",
            write,
        )
        most = write.parts - 1 if write.kind == "script" else 0
        require(
            not attempt.cancel_won or attempt.answer.commits <= most,
            "committed after its cancel was accepted:",
            write,
        )


def read_entries(db):
    """The (tag, part) of each entry in order, from a database that is sound and adds up."""
    problems = db.execute("PRAGMA integrity_check").fetchall()
    require(problems == [("ok",)], "integrity_check:", problems)
    rows = db.execute("SELECT tag, part, source, target, amount FROM entries ORDER BY n").fetchall()
    balances = Counter(dict.fromkeys(range(ACCOUNTS), OPENING_BALANCE))
    for _, _, source, target, amount in rows:
        balances[source] -= amount
        balances[target] += amount
    found = dict(db.execute("SELECT id, balance FROM accounts"))
    require(found == balances, "the balances do not add up:", found, balances)
    return [row[:2] for row in rows]


def read_backup(content):
    with closing(sqlite3.connect(":memory:")) as db:
        db.deserialize(content)
        return read_entries(db)


def check_file(data, tenant, writes, answers):
    """Holds the tenant's file against the final answer for each attempt. Returns its entries."""
    with closing(sqlite3.connect(data / "tenants" / tenant / "db.sqlite")) as db:
        try:
            entries = read_entries(db)
        except sqlite3.DatabaseError as error:
            require(False, f"the file of {tenant} cannot be read:", error)
        migrated = []
        if db.execute("SELECT 1 FROM sqlite_schema WHERE name = 'sqlite_mg_migrations'").fetchall():
            applied = db.execute("SELECT name FROM sqlite_mg_migrations WHERE kind = 'applied'")
            migrated = [name for (name,) in applied]
    parts, last_row, epochs, migrations = defaultdict(list), {}, [], []
    for row, (tag, part) in enumerate(entries):
        parts[tag].append(part)
        last_row[tag] = row
    for write in writes:
        if write.tenant != tenant:
            continue
        told = {answers[attempt.name] for attempt in write.attempts} - {NOT_COMMITTED}
        require(len(told) <= 1, "one key has two receipts:", told, write)
        answer = told.pop() if told else NOT_COMMITTED
        expected = answer.commits * (1 if write.kind == "script" else write.parts)
        found = parts.pop(write.tag, [])
        require(found == list(range(expected)), f"the file has parts {found}, but", answer, write)
        if found:
            epochs.append((last_row[write.tag], answer.epoch))
            migrations += [write.tag] if write.kind == "migration" else []
    require(not parts, "entries that nobody wrote:", dict(parts))
    require(sorted(migrated) == sorted(migrations), "the ledger has", migrated, "for", migrations)
    in_order = [epoch for _, epoch in sorted(epochs)]
    require(in_order == sorted(set(in_order)), "the epochs of", tenant, "do not grow")
    return entries
