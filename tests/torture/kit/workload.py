"""Clients that move money in every way that Mudguard offers, and that follow docs/retries.md when
a reply is lost. They also cancel their own requests, drop them, and give them short deadlines.
The network holds some requests back until their client has given up, and repeats others."""

import asyncio
import random
import re
from collections import Counter

from kit import history, hrana
from kit.history import ACCOUNTS, NOT_COMMITTED, OPENING_BALANCE, Attempt, Write, answer_in
from kit.server import POLL, Connection, Lost, require

TENANTS = {"one": 1, "few": 4, "many": 100}  # their queries_per_worker
MIX = {
    "transfer": 250,
    "keyed": 200,
    "script": 250,
    "atomic": 100,
    "session": 100,
    "pipeline": 100,
    "stream": 60,
    "migration": 20,
    "read": 50,
    "burst": 60,
    "echo": 60,
    "backup": 3,
}
BURST = ["transfer"] * 3 + ["keyed", "script", "atomic", "read", "read"]
READ = """SELECT total, n, tag, part FROM (SELECT sum(balance) AS total FROM accounts)
LEFT JOIN (SELECT * FROM entries ORDER BY n DESC LIMIT 1)"""
KEYED_ATTEMPTS = 4
MISHAPS = {"cancel": 10, "drop": 5, "deadline": 5, "delay": 1}
LANDED = {"client_disconnected": "dropped connection", "deadline": "deadline"}


class Workload:
    def __init__(self, server, seed, tenants=TENANTS):
        self.server, self.seed, self.tenants = server, seed, tenants
        self.writes, self.reads, self.backups = [], [], []
        self.faults, self.tally = Counter(), Counter()
        self.live = {}  # attempts that await their reply, by an id that no other tenant has
        self.copies = []  # answered attempts that the network has a copy of
        self.spent = []  # answered attempts whose id another tenant may take
        self.latest = {}  # for each tenant, a write that is known to have committed
        self.latency = 0.005  # of late; what a client aims its own faults by
        self.mishap_rate, self.mishaps = 0, MISHAPS
        self.on_request = lambda: None

    async def create_tenants(self):
        with Connection(self.server) as connection:
            for name, reuse in self.tenants.items():
                body = {"name": name, "settings": {"queries_per_worker": reuse}}
                reply = await connection.call("POST", "/admin/tenants", body)
                require(reply[0] == 201, "could not create a tenant:", reply)
                body = {"sql": history.SCHEMA, "atomic": True}
                reply = await connection.call("POST", f"/t/{name}/sql", body)
                require(reply[0] == 200, "could not create the tables:", reply)
                body = {"state": "unmanaged", "rows": [{"kind": "origin", "name": "version"}]}
                reply = await connection.call("POST", f"/t/{name}/admin/migrations/record", body)
                require(reply[0] == 200, "could not start the ledger:", reply)

    async def run(self, clients, go_on):
        """Each client acts for as long as `await go_on()` is true."""

        async def act(number):
            with Client(self, number) as client:
                while await go_on():
                    await client.act(*client.random.choices(list(MIX), MIX.values()))

        async with asyncio.TaskGroup() as group:
            for number in range(clients):
                group.create_task(act(number))

    def check_error(self, status, body):
        if status >= 400 and isinstance(body, dict):
            error = body["error"]
            message = error["message"] if isinstance(error, dict) else error
            require(message, "an error has no message:", body)

    def observe(self, attempt, outcome):
        answer = answer_in(outcome)
        require(attempt.answer in (None, answer), "an answer changed to", answer, "from", attempt)
        if attempt.answer is None:
            attempt.answer, attempt.answered = answer, self.server.tape.now

    async def check(self):
        """Kills mgd, sends the next one all copies, asks it about every request, and then reads
        the files."""
        await self.server.crash()
        self.server.start()
        await deliver(self.server, self.copies)
        answers = await final_answers(self.server, self.writes)
        await self.server.crash()
        for write in self.writes:
            history.check_cancels(write)
            for attempt in write.attempts:
                final = answers[attempt.name]
                require(attempt.answer == final, "an answer changed to", final, "in", write)
                self.tally[f"{write.kind} committed" if final.commits else "not committed"] += 1
        for tenant in self.tenants:
            entries = history.check_file(self.server.data, tenant, self.writes, answers)
            history.check_reads(self.reads, tenant, entries)
            for owner, count, digest in self.backups:
                same = owner != tenant or hash(tuple(entries[:count])) == digest
                require(same, "a backup of", tenant, "holds a state that never was")


def check_copy(attempt, status, body):
    require(status != 200, "a request ran after its id had its answer:", attempt, body)


async def deliver(server, attempts):
    with Connection(server) as connection:
        for attempt in attempts:
            check_copy(attempt, *await connection.call(*attempt.copy))


async def final_answers(server, writes):
    answers = {}
    with Connection(server) as connection:
        for write in writes:
            for attempt in write.attempts:
                path = f"/t/{write.tenant}/queries/{attempt.id}"
                while (reply := await connection.insist("GET", path))[0] == 200:
                    if is_settled(reply[1]):
                        break
                    await asyncio.sleep(POLL)
                answers[attempt.name] = answer_in(reply[1]) if reply[0] == 200 else NOT_COMMITTED
    return answers


def is_settled(status):
    return status.get("terminal_state") is not None and status["committed"] is not None


class Client:
    def __init__(self, workload, number):
        self.workload, self.random = workload, random.Random(f"{workload.seed} client {number}")
        self.number = number
        self.tenant = list(workload.tenants)[number % len(workload.tenants)]
        self.prefix = f"/t/{self.tenant}"
        self.main, self.side = Connection(workload.server), Connection(workload.server)
        self.session_id = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.main.drop()
        self.side.drop()

    async def act(self, kind):
        # Each action draws from a stream of its own, so its luck does not change the next one.
        self.dice = random.Random(self.random.getrandbits(64))
        return await getattr(self, kind)()

    def new_id(self):
        return f"{self.dice.getrandbits(128):032x}"

    def query_id(self):
        """Ids belong to the tenant, so some are those that a neighbour has used or cancelled."""
        spent, luck = self.workload.spent, self.dice.random()
        if luck < 0.1 and spent and spent[-1].tenant != self.tenant:
            self.workload.tally["ids that a neighbour had"] += 1
            return spent.pop().id, True
        dated = self.workload.server.dated_id(self.dice.getrandbits(48))
        return dated if luck < 0.6 else self.new_id(), False

    def plan(self, kind, parts):
        write = Write(self.tenant, kind, self.new_id()[:16], parts)
        self.workload.writes.append(write)
        statements = []
        for part in range(parts):
            source, target = self.dice.sample(range(ACCOUNTS), 2)
            memo = "randomblob(9000)" if self.dice.random() < 0.01 else "NULL"
            statements.append(
                f"INSERT INTO entries VALUES (NULL, '{write.tag}', {part}, {source}, {target},"
                f" {self.dice.randint(1, 99)}, {memo})"
            )
        return write, statements

    async def transfer(self):
        write, (statement,) = self.plan("transfer", 1)
        return await self.attempt(write, {"sql": statement})

    async def script(self):
        write, statements = self.plan("script", self.dice.randint(2, 3))
        await self.attempt(write, {"sql": ";".join(statements)})

    async def atomic(self):
        write, statements = self.plan("atomic", 3)
        await self.attempt(write, {"sql": ";".join(statements), "atomic": True})

    async def keyed(self):
        """Repeats it until it has committed, and sometimes after that."""
        write, (statement,) = self.plan("keyed", 1)
        for _ in range(KEYED_ATTEMPTS):
            committed = await self.attempt(write, {"sql": statement, "idempotency_key": write.tag})
            if committed and self.dice.random() < 0.7:
                break

    async def session(self):
        status, body = await self.main.call("POST", self.prefix + "/sessions")
        if status != 200:
            return
        self.session_id = body["session_id"]
        write, (first, second) = self.plan("session", 2)
        begin = {"sql": f"BEGIN; {first}"}
        status, _ = await self.main.call("POST", self.prefix + "/sql", begin, self.session_header())
        if status == 200:
            await self.attempt(write, {"sql": f"{second}; COMMIT"})
        await self.close_session()

    async def pipeline(self):
        """Half of them have a key, and are repeated as a keyed write is."""
        write, statements = self.plan("pipeline", 2)
        request = {"requests": [hrana.transaction(statements), hrana.CLOSE]}
        keyed = self.dice.random() < 0.5
        request |= {"idempotency_key": write.tag} if keyed else {}
        for _ in range(KEYED_ATTEMPTS if keyed else 1):
            if await self.attempt(write, request, hrana.PATH) and self.dice.random() < 0.7:
                break

    async def stream(self):
        """The second statement must not commit alone, whatever has become of the first."""
        write, (first, second) = self.plan("stream", 2)
        begin = {"requests": [{"type": "sequence", "sql": f"BEGIN; {first}"}]}
        status, body = await self.main.call("POST", self.prefix + hrana.PATH, begin)
        stream = {"baton": body.get("baton") if isinstance(body, dict) else None}
        if status == 200:
            commit = {"type": "sequence", "sql": f"{second}; COMMIT"}
            await self.attempt(write, stream | {"requests": [commit]}, hrana.PATH)
        await self.main.insist(
            "POST", self.prefix + hrana.PATH, stream | {"requests": [hrana.CLOSE]}
        )

    def session_header(self):
        return f"X-Session-ID: {self.session_id}\r\n" if self.session_id else ""

    async def close_session(self):
        if self.session_id:
            await self.main.insist("DELETE", f"{self.prefix}/sessions/{self.session_id}")
        self.session_id = None

    async def migration(self):
        status, body = await self.main.call("POST", self.prefix + "/admin/migrations/read", {})
        if status != 200:
            return
        write, statements = self.plan("migration", 2)
        steps = [f"CREATE TABLE t{write.tag}(a)", *statements, f"DROP TABLE t{write.tag}"]
        request = {"state": body["state"], "name": write.tag, "checksum": self.new_id()}
        request |= {"statements": len(steps), "steps": steps}
        await self.attempt(write, request, "/admin/migrations/apply")

    async def read(self):
        status, rows = await self.main.call("POST", self.prefix + "/sql", {"sql": READ})
        self.workload.check_error(status, rows)
        if status == 200:
            (row,) = rows
            require(row["total"] == ACCOUNTS * OPENING_BALANCE, "read", rows)
            self.saw(row["n"] or 0, (row["tag"], row["part"]))

    def saw(self, count, last):
        read = history.Read(self.tenant, count, last, self.workload.server.tape.now)
        self.workload.reads.append(read)

    async def burst(self):
        """Several requests at once, which a kept worker takes as a line."""

        async def act(kind, seed):
            with Client(self.workload, self.number) as client:
                client.random.seed(seed)
                await client.act(kind)

        async with asyncio.TaskGroup() as group:
            for kind in self.dice.choices(BURST, k=6):
                group.create_task(act(kind, self.dice.getrandbits(64)))
        status, metrics = await self.main.call("GET", "/metrics")
        if status == 200 and re.search(rb"(?m)^mudguard_fed_queries_total [1-9]", metrics):
            self.workload.tally["bursts after a query was fed"] += 1

    async def backup(self):
        known = self.workload.latest.get(self.tenant)
        status, content = await self.main.call("GET", f"/admin/tenants/{self.tenant}/backup")
        self.workload.check_error(status, content)
        if status == 200:
            self.workload.tally["backup checked"] += 1
            entries = history.read_backup(content)
            require(not known or (known.tag, 0) in entries, "a backup lacks", known)
            self.saw(len(entries), entries[-1] if entries else None)
            self.workload.backups.append((self.tenant, len(entries), hash(tuple(entries))))

    async def attempt(self, write, request, path="/sql"):
        """Returns whether it committed."""
        workload = self.workload
        query_id, borrowed = self.query_id()
        attempt = Attempt(self.tenant, query_id, workload.server.tape.now)
        write.attempts.append(attempt)
        request |= {"format": "typed"} if path == "/sql" else {}
        request = request | {"query_id": attempt.id}
        (mishap,) = self.dice.choices(list(workload.mishaps), workload.mishaps.values())
        mishap = mishap if self.dice.random() < workload.mishap_rate else None
        if mishap == "delay" and not self.session_id:
            status, body = 0, await self.delay(attempt, path, request)
        else:
            status, body = await self.exchange(attempt, path, request, mishap, borrowed)
        self.workload.check_error(status, body)
        require("QUERY_ID_CONFLICT" not in str(body), "a new id was refused:", attempt, body)
        outcome = body.get("outcome") if isinstance(body, dict) else None
        if outcome and outcome["committed"] is not None:
            workload.observe(attempt, outcome)
        else:
            workload.tally["unknown for a time" if outcome else "lost replies"] += 1
            status, body = 0, await self.settle(attempt)
        attempt.reason = body.get("cancellation_reason")
        if attempt.reason in LANDED:
            workload.faults[LANDED[attempt.reason]] += 1
        if attempt.answer.commits:
            workload.latest[self.tenant] = write
        # A failure's own reply does not wait for the disk, as its status does. A refusal that
        # may be retried leaves its id as it was.
        final = status == 0 and not body.get("retryable")
        if not self.session_id and (final or (status == 200 and self.dice.random() < 0.1)):
            attempt.copy = "POST", self.prefix + path, request
            workload.copies.append(attempt)
        # A cancel through shared memory names no tenant.
        if not borrowed and (mishap == "delay" or not attempt.aimed_at):
            workload.spent[-8:] = [*workload.spent[-7:], attempt]
        return attempt.answer.commits > 0

    async def delay(self, attempt, path, request):
        """The client gives up on a request whose last byte, or all of it, has not arrived. Returns
        the final status."""
        with Connection(self.workload.server) as slow:
            if begun := self.dice.random() < 0.5:
                await slow.send("POST", self.prefix + path, request, whole=False)
            status = await self.settle(attempt)
            self.workload.faults["cancel before arrival"] += 1
            if begun:
                reply = await slow.finish()
                self.workload.faults["late arrival"] += reply[0] != 0
                check_copy(attempt, *reply)
        return status

    async def echo(self):
        """The network delivers a request whose id has had its answer, perhaps restarts ago."""
        if copies := self.workload.copies[-self.dice.choice([3, 1000]) :]:
            attempt = self.dice.choice(copies)
            reply = await self.main.call(*attempt.copy)
            self.workload.faults["late arrival"] += reply[0] != 0
            check_copy(attempt, *reply)

    async def exchange(self, attempt, path, request, mishap, borrowed):
        workload, clock = self.workload, asyncio.get_running_loop()
        delay = self.dice.random() * workload.latency
        if mishap == "deadline":
            request = request | {"timeout_ms": 1 + int(delay * 1000)}
        workload.on_request()
        await self.main.send("POST", self.prefix + path, request, self.session_header())
        began, cancels = clock.time(), []
        if not borrowed:
            workload.live[attempt.id] = attempt
        actions = {
            "drop": self.main.drop,
            "cancel": lambda: cancels.append(clock.create_task(self.cancel(attempt))),
        }
        timer = clock.call_later(delay, actions[mishap]) if mishap in actions else None
        try:
            reply = await self.main.receive()
            if reply[0] == 200 and not mishap:
                workload.latency += (min(clock.time() - began, 0.1) - workload.latency) / 16
        except Lost:
            reply = 0, None
        workload.live.pop(attempt.id, None)
        if timer:
            timer.cancel()
        if cancels and (outcome := await cancels[0]) in ("accepted", "too_late"):
            workload.faults["cancel" if outcome == "accepted" else "cancel in the fence"] += 1
        return reply

    async def cancel(self, attempt):
        attempt.aimed_at = True
        path = f"{self.prefix}/queries/{attempt.id}/cancel"
        _, body = await self.side.call("POST", path, b"", self.session_header())
        outcome = body.get("cancel_outcome") if isinstance(body, dict) else None
        attempt.cancel_won |= outcome == "accepted"
        return outcome

    async def settle(self, attempt):
        """Returns the final status."""
        while True:
            code, status = await self.main.insist("GET", f"{self.prefix}/queries/{attempt.id}")
            if code == 200 and is_settled(status):
                self.workload.observe(attempt, status)
                return status
            await self.close_session()
            if code == 200 or await self.cancel(attempt) != "pre_cancelled":
                await asyncio.sleep(POLL)
