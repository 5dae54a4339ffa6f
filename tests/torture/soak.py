"""One mgd under a steady load and steady faults. Between stretches the clients pause until its
workers have gone, and what it then holds is measured."""

import asyncio
import os
import re
import time
from collections import Counter
from pathlib import Path

from kit.driver import Driver
from kit.server import Server, cpu_seconds, require
from kit.workload import MIX, Workload

# Enough to fill the registry of finished queries within the first third of 30 minutes.
ACTIONS_PER_SECOND = 55
CLIENTS, SAMPLES = 6, 30
JOURNAL_BOUND = 5 << 20
# Pools grow to the busiest moment so far, and a heap does not give every page back.
SLACK = {"memory_kib": 1024, "descriptors": 4, "processes": 0, "segments": 4}


def measure(server):
    pid, data = server.process.pid, server.data.stat()
    status = Path(f"/proc/{pid}/status").read_text()
    return {
        "memory_kib": int(re.search(r"RssAnon:\s*(\d+)", status)[1]),
        "descriptors": len(os.listdir(f"/proc/{pid}/fd")),
        "processes": 1 + len(server.children()),
        "segments": len(list(Path("/dev/shm").glob(f"mudguard-{data.st_dev:x}-{data.st_ino:x}-*"))),
    }


class Pace:
    def __init__(self, server, minutes):
        self.server, self.began, self.stretch = server, time.monotonic(), minutes * 60 / SAMPLES
        self.actions, self.samples, self.largest_journal = 0, [], 0
        self.resting = asyncio.Barrier(CLIENTS)

    async def go_on(self):
        self.actions += 1
        await asyncio.sleep(self.began + self.actions / ACTIONS_PER_SECOND - time.monotonic())
        journal = (self.server.data / "receipts/journal").stat().st_size
        self.largest_journal = max(self.largest_journal, journal)
        if time.monotonic() > self.began + self.stretch * (len(self.samples) + 1):
            if await self.resting.wait() == 0:
                await self.sample()
            await self.resting.wait()
        return len(self.samples) < SAMPLES

    async def sample(self):
        for _ in range(100):
            await asyncio.sleep(0.1)
            if len(self.server.children()) <= 1:
                break
        self.samples.append(measure(self.server))
        print(f"{time.monotonic() - self.began:5.0f} s", self.samples[-1], flush=True)


async def run(programs, folder, seed, minutes):
    async with Server(
        programs, folder, idle_worker_timeout="500ms", idle_template_timeout="500ms"
    ) as server:
        server.exits = set()
        workload = Workload(server, seed)
        await workload.create_tenants()
        workload.mishap_rate = 0.3
        pace = Pace(server, minutes)
        driver = Driver(
            workload,
            pause=0.05,
            kill_worker=300,
            stop_worker=100,
            kill_template=20,
            kill_fork_server=1,
        )
        async with driver.running():
            await workload.run(CLIENTS, pace.go_on)
        cpu = cpu_seconds(server.process.pid, 4) + time.process_time()
        await workload.check()
    for kind in MIX.keys() - {"read", "backup", "echo", "burst"}:
        require(workload.tally[f"{kind} committed"] > 0, "no", kind, "committed")
    third, peaks = SAMPLES // 3, Counter(journal_bytes=pace.largest_journal)
    for name, slack in SLACK.items():
        middle = max(sample[name] for sample in pace.samples[third:-third])
        last = max(sample[name] for sample in pace.samples[-third:])
        require(last <= middle + slack, name, "grew from", middle, "to", last)
        peaks.update({f"{name}, middle third": middle, f"{name}, last third": last})
    require(pace.largest_journal <= JOURNAL_BOUND, "the journal reached", pace.largest_journal)
    peaks["CPU seconds, clients included"] = round(cpu)
    return {"faults": workload.faults, "requests": workload.tally, "peaks": peaks}
