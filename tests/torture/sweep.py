"""Resource faults. For each action, the first call of a kind fails, then the second, and so on
until the action no longer gets that far. The fault lasts for one call, or until the action has had
its answer. Afterwards writes must work again, unaided, and every receipt must be right."""

import asyncio
import errno
import random
from collections import Counter

from kit.admin import Admin
from kit.server import POLL, Connection, Server
from kit.tape import Call, Role
from kit.workload import Client, Workload

DISK = [
    (Call.WRITE | Call.NAME, errno.ENOSPC),
    (Call.WRITE, errno.EIO),
    (Call.SYNC, errno.EIO),
    (Call.READ, errno.EIO),
]
OTHERS = [
    (Call.DESCRIPTOR, errno.EMFILE),
    (Call.SHARED_MEMORY, errno.ENOSPC),
    (Call.MEMORY, errno.ENOMEM),
]
FAULTS = [
    *((role, *fault) for role in (Role.MGD, Role.WORKER) for fault in DISK + OTHERS),
    *((role, Call.PROCESS, errno.EAGAIN) for role in Role),
]
CLIENT_ACTIONS = "transfer keyed script session migration read backup".split()
LONGEST_FAULT = 0.1  # a client that waits for an outcome would wait for ever


def rounds(sites):
    """An action that makes more than `sites` such calls is sampled at random."""
    return [(fault, lasting, sites) for fault in FAULTS for lasting in (False, True) if sites]


class Sweep:
    def __init__(self, server, seed, fault, lasting):
        self.server, self.fault, self.lasting = server, fault, lasting
        self.trap, self.random = server.tape.traps[fault[0]], random.Random(seed)
        self.workload = Workload(server, seed, {"one": 1})
        self.client, self.admin = Client(self.workload, 0), Admin(self.workload)
        self.landed = 0

    def actions(self):
        yield from (lambda kind=kind: self.client.act(kind) for kind in CLIENT_ACTIONS)
        yield lambda: self.admin.tenant("create", "drop")
        yield lambda: self.admin.tenant("import", "restore")
        yield from (self.admin.token, self.close_databases)

    async def close_databases(self):
        """A drain checkpoints."""
        with Connection(self.server) as connection:
            await connection.call("POST", "/admin/drain", {})
            await connection.insist("DELETE", "/admin/drain")

    async def restart(self):
        self.server.exits.add(1)
        await self.server.crash()
        self.server.start()
        await self.client.act("transfer")
        self.server.exits.remove(1)

    async def inject(self, action, nth):
        """Returns how many such calls the action made before the fault, or in all."""
        _, calls, cause = self.fault
        hits = self.trap.hits
        self.trap.set(calls, nth, cause, self.lasting)
        async with asyncio.TaskGroup() as group:
            task = group.create_task(action())
            while not task.done() and self.trap.hits == hits:
                await asyncio.wait([task], timeout=POLL)
            await asyncio.wait([task], timeout=LONGEST_FAULT)
            self.trap.lift()
        self.landed += self.trap.hits > hits
        while not await self.client.act("transfer"):
            await asyncio.sleep(POLL)
        return nth - max(self.trap.countdown, 0)

    async def sweep(self, action, sites):
        calls = await self.inject(action, 2**30)
        for nth in sorted(self.random.sample(range(1, calls + 1), min(sites, calls))):
            await self.inject(action, nth)


async def run(programs, folder, seed, size):
    fault, lasting, sites = size
    name = f"{fault[0].name} {fault[1].name} {errno.errorcode[fault[2]]}"
    (folder / "fault").write_text(f"{name} {lasting=}\n")
    async with Server(programs, folder) as server:
        sweep = Sweep(server, seed, fault, lasting)
        await sweep.workload.create_tenants()
        with sweep.client:
            for action in sweep.actions():
                await sweep.sweep(action, sites)
            await sweep.admin.check(server)
            await sweep.sweep(sweep.restart, sites)
        await sweep.workload.check()
        server.start()
        await sweep.admin.check(server)
    return {"faults": Counter({name: sweep.landed}), "requests": sweep.workload.tally}
