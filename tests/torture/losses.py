"""Losses of the whole machine under load, with a store that delays, fails and loses replies."""

import asyncio
import os
import random
import shutil
import signal
import sys
from collections import Counter
from pathlib import Path

from kit.admin import Admin
from kit.driver import Driver
from kit.server import POLL, Connection, Server, remove_shared_memory, require
from kit.workload import Workload

sys.path.append(str(Path(__file__).parents[2] / "tools"))
from bench.servers import s3

ROUND = 25  # losses
CLIENTS = 9
SETTINGS = {"archive": "s3://torture/node", "fence_timeout": "500ms", "idle_worker_timeout": "50ms"}
WEATHER = {"delay": 0.001, "jitter": 0.03, "fail": 0.02, "lose": 0.02, "late": 0.01}
PROBE = "/t/default/sql"


class Fate:
    """Takes the machine away, in turn in each of its ways."""

    def __init__(self, workload, store):
        self.workload, self.server, self.store = workload, workload.server, store
        self.random = random.Random(f"{workload.seed} fate")
        self.losses = Counter()

    async def run(self, count):
        ways = [self.lose, self.pause, self.lose_twice, self.lose, self.lose_in_outage]
        for number in range(count):
            await self.let_it_work()
            if self.random.random() < 0.3:
                await self.server.crash()
                self.server.start()
                self.workload.faults["mgd killed"] += 1
                await (self.let_it_work() if self.random.random() < 0.5 else self.moment(0.1))
            self.losses[await ways[number % len(ways)]()] += 1

    async def moment(self, longest):
        await asyncio.sleep(self.random.random() * longest)

    async def let_it_work(self):
        """Sometimes for long enough that the log is trimmed."""
        target = len(self.workload.writes) + self.random.choice([10, 30, 30, 200])
        while len(self.workload.writes) < target:
            await asyncio.sleep(POLL)

    async def lose(self):
        await self.server.crash()
        remove_shared_memory(self.server.data)
        shutil.rmtree(self.server.data, ignore_errors=True)
        self.server.start()
        return "machine lost"

    async def lose_twice(self):
        await self.lose()
        await self.moment(0.15)
        await self.server.crash()
        self.server.start()
        await self.moment(0.15)
        await self.lose()
        return "machine lost, and the next one as it recovers"

    async def lose_in_outage(self):
        """Long enough for the node to give up on the store, and perhaps to find it again."""
        with Connection(self.server) as connection:
            await connection.insist("GET", "/queries")  # it would not start without the store
        self.store.weather.fail = 1
        await asyncio.sleep(1 + self.random.random())
        self.store.weather.fail = WEATHER["fail"]
        await self.moment(0.4)
        await self.lose()
        return "machine lost after an outage of the store"

    async def pause(self):
        """The old node is asked to write, and about a write that its successor has made."""
        server = self.server
        with Connection(server) as writer, Connection(server) as asker, Connection(server) as new:
            for connection in writer, asker:
                await connection.insist("POST", PROBE, {"sql": "SELECT 1"})
            old, aside = server.process, server.data.with_name("paused")
            old.send_signal(signal.SIGSTOP)
            try:
                asyncio.get_running_loop().remove_reader(server.pidfd)
                os.close(server.pidfd)
                server.data.rename(aside)
                server.start()
                while True:
                    query_id = f"{self.random.getrandbits(128):032x}"
                    body = {"sql": f"CREATE TABLE t{query_id}(a)", "query_id": query_id}
                    if (await new.call("POST", PROBE, body))[0] == 200:
                        break
                await writer.send("POST", PROBE, {"sql": f"CREATE TABLE old{query_id}(a)"})
                await asker.send("GET", f"/t/default/queries/{query_id}")
                old.send_signal(signal.SIGCONT)
                (wrote, _), (status, _) = await writer.reply(), await asker.reply()
                require(wrote != 200, "a node that was replaced acknowledged a write")
                require(status in (0, 503), "a node that was replaced answered", status)
                while old.poll() is None:
                    await asyncio.sleep(POLL)
                require(old.returncode == 1, "the old node ended with", old.returncode)
            finally:
                old.kill()
                old.wait()
                remove_shared_memory(aside)
        shutil.rmtree(aside)
        return "machine paused, and back after a recovery"


async def run(programs, folder, seed, size):
    store = s3.Store(seed)
    async with await store.listen():
        os.environ.update(s3.environment(store.port))
        async with Server(programs, folder, **SETTINGS) as server:
            workload = Workload(server, seed)
            await workload.create_tenants()
            server.command.append("--recover")
            store.weather = s3.Weather(**WEATHER)
            workload.mishap_rate = 0.3
            driver = Driver(workload, pause=0.05, kill_worker=1, rest=1)
            admin, fate = Admin(workload), Fate(workload, store)
            losing = asyncio.create_task(fate.run(size))

            async def go_on():
                return not losing.done()

            async def administer():
                while await go_on():
                    await admin.act()
                    await asyncio.sleep(0.1)

            async with driver.running():
                await asyncio.gather(losing, workload.run(CLIENTS, go_on), administer())
            store.weather = s3.Weather()
            await fate.lose()
            await admin.check(server)
            with Connection(server) as connection:
                for tenant in workload.tenants:
                    await connection.insist("POST", f"/t/{tenant}/sql", {"sql": "SELECT 1"})
            await workload.check()
    return {
        "losses": fate.losses,
        "faults": +workload.faults + store.mishaps,
        "requests": workload.tally,
    }
