"""mgd reaches the kernel's limit on descriptors while more clients try to connect."""

import asyncio
import os
import resource
from collections import Counter
from contextlib import ExitStack

from kit.server import Connection, Server, cpu_seconds, require
from kit.workload import Client, Workload

WATCHED = 0.6  # seconds


async def run(programs, folder, seed, waiting):
    async with Server(programs, folder) as server:
        workload, pid = Workload(server, seed, {"one": 1}), server.process.pid
        await workload.create_tenants()
        limits = resource.prlimit(pid, resource.RLIMIT_NOFILE)
        with ExitStack() as stack:
            client = stack.enter_context(Client(workload, 0))
            for kept in True, False:  # whether mgd has a connection that it could close
                if kept:
                    await client.act("transfer")
                else:
                    client.main.drop()
                    await asyncio.sleep(0.05)
                taken = set(map(int, os.listdir(f"/proc/{pid}/fd")))
                first_free = min(set(range(len(taken) + 1)) - taken)
                resource.prlimit(pid, resource.RLIMIT_NOFILE, (first_free, limits[1]))
                connections = [stack.enter_context(Connection(server)) for _ in range(waiting)]
                for connection in connections:
                    await connection.send("GET", "/health")
                began = cpu_seconds(pid)
                await asyncio.sleep(WATCHED)
                spent = cpu_seconds(pid) - began
                resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)
                require(spent < WATCHED / 10, f"mgd spun for {spent:.2f} s of CPU, with {kept=}")
                for connection in connections:
                    try:
                        status, _ = await asyncio.wait_for(connection.receive(), 20)
                    except TimeoutError:
                        status = None
                    require(status == 200, "mgd did not accept again, with", f"{kept=}")
                    connection.drop()
                require(await client.act("transfer"), "writes did not resume")
        await workload.check()
    return {"faults": Counter({"descriptor limit reached": 2})}
