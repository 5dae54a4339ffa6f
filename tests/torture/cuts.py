"""Power cuts. One round records a short, eventful life of a data directory, from its creation on.
It then picks moments in it, builds what the disk might have held, and starts an mgd on that."""

import asyncio
import random
import shutil
from collections import Counter
from dataclasses import replace

from kit import disk, history
from kit.admin import Admin
from kit.driver import Driver
from kit.server import Connection, Server, require
from kit.tape import WRONG_CLOCKS, Kind
from kit.workload import MISHAPS, Client, Workload, deliver, final_answers

ROUND = 50  # cuts
ACTIONS, CLIENTS = 70, 3
TENANTS = {"one": 1, "few": 4}


class Recording:
    async def make(self, programs, folder, seed):
        idle = random.Random(seed).choice(["2ms", "20ms", "5s"])
        async with Server(
            programs, folder, recording=True, idle_worker_timeout=idle, idle_template_timeout=idle
        ) as server:
            self.workload = workload = Workload(server, seed, TENANTS)
            self.admin = Admin(workload)
            await workload.create_tenants()
            self.ready = server.tape.now
            self.token = (server.data / "admin.token").read_bytes()
            server.exits.add(1)  # it does not start on a disk that fails
            driver = Driver(
                workload,
                pause=0.02,
                kill_mgd=1,
                kill_template=1,
                fail_disk=3,
                slow_disk=4,
                jump_clock=1,
            )
            await self.live(driver)
        events, self.end = server.tape.read()
        self.disk = disk.Disk(events, server.data.parent.stat().st_ino)
        self.complete = self.end == server.tape.now
        if self.complete:
            missed = disk.differences(self.disk.image(self.end), server.data.parent)
            assert not missed, f"the tape does not account for {missed}"
        self.moments = self.choose_moments(events)

    async def live(self, driver):
        workload = self.workload
        workload.mishap_rate, workload.mishaps = 0.2, MISHAPS | {"delay": 7}
        workload.on_request = lambda: driver.random.random() < 0.3 and driver.trap_worker()

        async def go_on():
            await asyncio.sleep(driver.random.choice([0, 0, 0.01]))
            return len(workload.writes) < ACTIONS

        async def administer():
            while await go_on() and len(self.admin.tenants) < 3:
                await self.admin.act()

        async def watch(number):
            with Client(workload, number) as client:
                while await go_on():
                    await client.act("read")

        async with driver.running():
            readers = map(watch, range(len(TENANTS)))
            await asyncio.gather(workload.run(CLIENTS, go_on), administer(), *readers)

    def choose_moments(self, events):
        """Lists to pick from: any moment, and those at which most is at stake."""
        attempts = [attempt for write in self.workload.writes for attempt in write.attempts]
        steps = [*self.admin.tenants.values(), *self.admin.tokens.values()]
        news = {(read.tenant, read.count): read.answered for read in reversed(self.workload.reads)}
        moments = [
            list(news.values()),  # of the first read to show each commit
            [event.begun for event in events],
            [event.begun for event in events if event.kind == Kind.SYNC],
            [event.ended for event in events if event.kind >= Kind.CREATE],
            [attempt.answered for attempt in attempts if attempt.answer.commits],
            [attempt.answered for attempt in attempts if not attempt.answer.commits],
            [step.acknowledged for life in steps for step in life] + [self.ready],
        ]
        return list(filter(None, ([at for at in kind if at <= self.end] for kind in moments)))

    async def check_cut(self, programs, folder, cut, dice):
        writes = [
            replace(write, attempts=[attempt for attempt in write.attempts if attempt.begun <= cut])
            for write in self.workload.writes
        ]
        server = Server(programs, folder)
        server.exits = set()
        server.tape.clocks.wrong_s = dice.choice(WRONG_CLOCKS)
        disk.write_image(self.disk.image(cut, dice), server.data.parent)
        shutil.copytree(server.data.parent, folder / "image")
        async with server:
            await self.admin.check(server, cut)
            if cut < self.ready:
                return
            await deliver(server, [copy for copy in self.workload.copies if copy.answered <= cut])
            answers = await final_answers(server, writes)
            await check_service(server)
        require((server.data / "admin.token").read_bytes() == self.token, "admin.token changed")
        for write in writes:
            for attempt in write.attempts:
                kept = attempt.answered > cut or attempt.answer == answers[attempt.name]
                require(kept, f"after a cut at {cut} the answer is", answers[attempt.name], write)
        reads = [read for read in self.workload.reads if read.answered <= cut]
        for tenant in TENANTS:
            entries = history.check_file(server.data, tenant, writes, answers)
            history.check_reads(reads, tenant, entries)


async def check_service(server):
    with Connection(server) as connection:
        for tenant in TENANTS:
            sql = {"sql": "UPDATE accounts SET balance = balance"}
            status, body = await connection.call("POST", f"/t/{tenant}/sql", sql)
            require(status == 200, "after the cut", tenant, "takes no writes:", body)


async def run(programs, folder, seed, size):
    recording, dice = Recording(), random.Random(seed)
    await recording.make(programs, folder / "recording", seed)
    for _ in range(size):
        cut = dice.choice(dice.choice(recording.moments))
        await recording.check_cut(programs, folder / f"cut-{cut}", cut, dice)
        shutil.rmtree(folder / f"cut-{cut}")
    ending = "compared with the real folder" if recording.complete else "ended by a kill in a call"
    return {"cuts": Counter({"power cuts": size}), "recordings": Counter([ending])}
