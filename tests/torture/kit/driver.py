"""The faults that come from outside a client. Each is counted only once it is known to have
landed, and signals go only to the test's own mgd and, by pidfd, to that one's children."""

import asyncio
import errno
import os
import random
import signal
from contextlib import asynccontextmanager, suppress

from kit.server import Connection
from kit.tape import HOLD, KILL_AFTER, KILL_BEFORE, WRONG_CLOCKS, Call, Role

STEPS = Call.WRITE | Call.SYNC | Call.NAME | Call.MESSAGE
LONGEST_STOP = 0.03


class Driver:
    """`weights` says how often each of its faults is chosen; one comes about every `pause`."""

    def __init__(self, workload, pause, **weights):
        self.workload, self.server, self.faults = workload, workload.server, workload.faults
        self.random = random.Random(f"{workload.seed} driver")
        self.pause, self.weights = pause, weights
        self.connection = Connection(self.server)
        self.poisoner = None

    @asynccontextmanager
    async def running(self):
        self.going = True
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(self.drive())
                yield self
                self.going = False
        finally:
            self.connection.drop()
            for trap in self.server.tape.traps:
                trap.lift()
            if self.poisoner:
                self.poisoner.stdin.close()
                await self.poisoner.wait()

    async def drive(self):
        while self.going:
            (fault,) = self.random.choices(list(self.weights), self.weights.values())
            await getattr(self, fault)()
            await asyncio.sleep(self.random.random() * 2 * self.pause)

    def trap_worker(self):
        """Some worker will die just before or after one of its next writes, syncs or messages."""
        trap = self.server.tape.traps[Role.WORKER]
        if not trap.waiting:
            calls, span = self.random.choice([(STEPS, 12), (Call.SYNC, 2)])
            effect = self.random.choice([KILL_BEFORE, KILL_AFTER])
            trap.set(calls, self.random.randint(1, span), effect)

    async def fail_disk(self):
        """One of the next writes or syncs will fail."""
        trap = self.server.tape.traps[self.random.choice([Role.MGD, Role.WORKER])]
        calls = self.random.choice([Call.SYNC, Call.SYNC, STEPS & ~Call.MESSAGE])
        trap.set(calls, self.random.randint(1, 4), errno.EIO)

    async def slow_disk(self):
        """One of mgd's next syncs takes long enough for others to commit and read meanwhile."""
        trap = self.server.tape.traps[Role.MGD]
        trap.set(Call.SYNC, 1, HOLD)
        await asyncio.sleep(self.random.random() * LONGEST_STOP)
        trap.lift()

    async def jump_clock(self):
        clocks, wrong_s = self.server.tape.clocks, self.random.choice(WRONG_CLOCKS)
        self.faults["clock jump"] += clocks.wrong_s != wrong_s
        clocks.wrong_s = wrong_s

    async def rest(self):
        pass

    async def busy_worker(self):
        _, queries = await self.connection.call("GET", "/queries")
        pids = [query["pid"] for query in queries if query["pid"]] if type(queries) is list else []
        return self.random.choice(pids) if pids else None

    def child(self, name):
        return self.random.choice(self.server.children(name) or [None])

    async def hit(self, pidfd, name, number):
        if not pidfd:
            return
        with suppress(ProcessLookupError):
            signal.pidfd_send_signal(pidfd, number)
            self.faults[name] += 1
            if number == signal.SIGSTOP:
                await asyncio.sleep(self.random.random() * LONGEST_STOP)
                signal.pidfd_send_signal(pidfd, signal.SIGCONT)
        os.close(pidfd)

    async def hit_child(self, pid, *how):
        await self.hit(pid and self.server.open_child(pid), *how)

    async def kill_worker(self):
        await self.hit_child(await self.busy_worker(), "worker killed", signal.SIGKILL)

    async def stop_worker(self):
        await self.hit_child(await self.busy_worker(), "worker stopped", signal.SIGSTOP)

    async def kill_fork_server(self):
        await self.hit_child(self.child("mg-forkserver"), "fork server killed", signal.SIGKILL)

    async def stop_fork_server(self):
        await self.hit_child(self.child("mg-forkserver"), "fork server stopped", signal.SIGSTOP)

    async def kill_template(self):
        await self.hit_child(self.child("mg-template"), "template killed", signal.SIGKILL)

    async def stop_template(self):
        await self.hit_child(self.child("mg-template"), "template stopped", signal.SIGSTOP)

    async def stop_mgd(self):
        await self.hit(os.dup(self.server.pidfd), "mgd stopped", signal.SIGSTOP)

    async def kill_mgd(self):
        """At any moment, or at one of its own steps. Half the time the next one is killed too,
        within the first steps of its recovery."""
        trap, name = self.server.tape.traps[Role.MGD], "mgd killed"
        while self.going:
            starts = self.server.starts
            if name == "mgd killed" and self.random.random() < 0.5:
                self.server.process.kill()
            else:
                effect = self.random.choice([KILL_BEFORE, KILL_AFTER])
                calls, span = self.random.choice([(STEPS, 30), (Call.SYNC, 5)])
                trap.set(calls, self.random.randint(1, span), effect)
            while self.server.starts == starts and (self.going or not trap.waiting):
                await asyncio.sleep(0.001)
            self.faults[name] += self.server.starts - starts
            name = "mgd killed in recovery"
            if self.random.random() < 0.5:
                break

    async def poison(self):
        """Cancels through shared memory, often so late that another query has the block."""
        if not self.poisoner:
            self.poisoner = await asyncio.create_subprocess_exec(
                self.server.programs / "bin/poison",
                self.server.data,
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
            )
        if self.workload.live:
            attempt = self.random.choice(list(self.workload.live.values()))
            attempt.aimed_at = True
            delay = self.random.choice([0, 2 * self.workload.latency * self.random.random()])
            self.poisoner.stdin.write(f"{attempt.id} {int(delay * 1e6)}\n".encode())
            outcome = (await self.poisoner.stdout.readline()).strip()
            attempt.cancel_won |= outcome == b"accepted"
            self.faults["cancel through shared memory"] += outcome in (b"accepted", b"too_late")
            self.workload.tally["stale cancels"] += outcome == b"already_finished"
