"""An administrator who creates, imports, restores and drops tenants, and makes and revokes tokens.
Each tenant and token goes through its states once, and is left alone after a request that fails."""

import asyncio
import random
import sqlite3
from collections import namedtuple
from contextlib import closing
from math import inf

from kit.server import POLL, Connection, require

ABSENT = "absent"
IMPORTED, RESTORED = 1, 2  # the file's user_version; a new tenant's is 0
Step = namedtuple("Step", "state begun acknowledged")


def database(version):
    with closing(sqlite3.connect(":memory:")) as db:
        db.executescript(f"CREATE TABLE t(a); PRAGMA user_version = {version}")
        return db.serialize()


class Admin:
    def __init__(self, workload):
        self.workload, self.random = workload, random.Random(f"{workload.seed} admin")
        self.tenants, self.tokens = {}, {}  # the steps of each

    async def step(self, steps, state, *request):
        """Returns the body, if it succeeded."""
        tape = self.workload.server.tape
        begun = tape.now
        with Connection(self.workload.server) as connection:
            status, body = await connection.call(*request)
            while status >= 500 and "drop it again" in str(body):
                await asyncio.sleep(POLL)
                status, body = await connection.call(*request)
        self.workload.check_error(status, body)
        succeeded = status in (200, 201)
        steps.append(Step(state, begun, tape.now if succeeded else inf))
        return succeeded and body

    async def tenant(self, *verbs):
        name = f"side{len(self.tenants)}"
        steps, path = self.tenants.setdefault(name, []), f"/admin/tenants/{name}"
        requests = {
            "create": (0, "POST", "/admin/tenants", {"name": name}),
            "import": (IMPORTED, "POST", path + "/import", database(IMPORTED)),
            "restore": (RESTORED, "POST", path + "/restore", database(RESTORED)),
            "drop": (ABSENT, "DELETE", path),
        }
        for verb in verbs:
            if not await self.step(steps, *requests[verb]):
                break

    async def token(self, revoke=True):
        steps = []
        if made := await self.step(steps, "valid", "POST", "/admin/tokens", {"all_tenants": True}):
            self.tokens[made["token"]] = steps
            if revoke:
                await self.step(steps, ABSENT, "DELETE", f"/admin/tokens/{made['id']}")

    async def act(self):
        first = self.random.choice(["create", "import"])
        await self.tenant(first, *(v for v in ("restore", "drop") if self.random.random() < 0.5))
        await self.token(revoke=self.random.random() < 0.5)

    async def check(self, server, cut=inf):
        """Each must be as last acknowledged before the cut, or as a request under way left it."""
        with Connection(server) as connection:
            for name, steps in self.tenants.items():
                sql = {"sql": "PRAGMA user_version"}
                while (reply := await connection.call("POST", f"/t/{name}/sql", sql))[0] == 423:
                    await asyncio.sleep(POLL)  # a restore is being finished
                status, body = reply
                require(status in (200, 404), "the tenant", name, "answers", body, "after", steps)
                state = body[0]["user_version"] if status == 200 else ABSENT
                require(state in possible(steps, cut), "the tenant", name, "is", state, steps)
            for token, steps in self.tokens.items():
                header = f"Authorization: Bearer {token}\r\n"
                status, _ = await connection.call("GET", "/queries", b"", header)
                state = {200: "valid", 401: ABSENT}.get(status)
                require(state in possible(steps, cut), "a token is", state, "after", steps)


def possible(steps, cut):
    states = {ABSENT}
    for step in steps:
        if step.acknowledged <= cut and step.acknowledged != inf:
            states = {step.state}
        elif step.begun < cut:
            states.add(step.state)
    return states
