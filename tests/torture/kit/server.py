"""An mgd of the test's own, and HTTP over its Unix socket, cheap enough for millions of calls."""

import asyncio
import json
import os
import re
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from kit import hrana
from kit.tape import Tape

POLL = 0.005
DATED = "7d678d67"  # the mark of a dated id
# A worker that kills itself dies of SIGSYS, 31.
BAD_LOG = re.compile(rb".*(signal (?!9,|31,)\d+,|worker-misbehaved|Sanitizer|runtime error).*")


class Violation(Exception):
    """Mudguard broke a promise."""


def require(condition, *what):
    if not condition:
        raise Violation(" ".join(map(str, what)))


class Lost(Exception):
    """No whole reply came."""


class Server:
    """For "async with". Whenever mgd is killed it is started again, until the block ends."""

    def __init__(self, programs, folder, recording=False, **settings):
        self.programs, self.folder, self.settings = programs, folder, settings
        self.data, self.log = folder / "disk/data", folder / "mgd.log"
        self.data.parent.mkdir(parents=True, exist_ok=True)
        self.tape = Tape(folder / "faults", recording)
        self.command = [programs / "bin/mgd", self.data, "--listen", "127.0.0.1:0"]
        for name, value in {"min_free_space": 0, **settings}.items():
            self.command += ["--set", f"{name}={value}"]
        self.exits = {-signal.SIGKILL}  # the ways in which it may end
        self.restarts = True
        self.process, self.starts, self.failure = None, 0, None

    async def __aenter__(self):
        self.owner = asyncio.current_task()
        self.start()
        return self

    async def __aexit__(self, failure, *_):
        await self.crash()
        remove_shared_memory(self.data)
        require(not self.failure, self.failure)
        if not failure:
            bad = BAD_LOG.search(self.log.read_bytes())
            require(not bad, "mgd's log has:", bad and bad[0])

    def start(self):
        environment = {**os.environ, "MG_FAULTS": str(self.folder / "faults")}
        # A leak check that is killed half way files a report.
        environment["ASAN_OPTIONS"] = environment.get("ASAN_OPTIONS", "") + ":detect_leaks=0"
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log, env=environment)
        self.starts += 1
        self.pidfd = os.pidfd_open(self.process.pid)
        asyncio.get_running_loop().add_reader(self.pidfd, self.restart)

    def reap(self):
        asyncio.get_running_loop().remove_reader(self.pidfd)
        os.close(self.pidfd)
        process, self.process = self.process, None
        return process.wait()

    def restart(self):
        if (code := self.reap()) not in self.exits:
            self.failure = f"mgd ended with {code}: {self.log.read_text()[-600:]}"
            self.owner.cancel()
        elif self.restarts:
            self.start()

    async def crash(self):
        """Kills mgd for good, and waits until its workers have gone too."""
        if self.process:
            children = [child for child in map(self.open_child, self.children()) if child]
            self.process.kill()
            self.reap()
            for child in children:
                gone = asyncio.Event()
                asyncio.get_running_loop().add_reader(child, gone.set)
                await gone.wait()
                asyncio.get_running_loop().remove_reader(child)
                os.close(child)

    def dated_id(self, random_bits):
        """An id that shows its age, from a client on the same machine."""
        seconds = time.time() + self.tape.clocks.passed_s + self.tape.clocks.wrong_s
        return f"{int(seconds * 1000):012x}{DATED}{random_bits % 2**48:012x}"

    def children(self, name=None):
        """The fork server, the templates and the workers; or only those with that name."""
        own = self.process.pid
        pids = map(int, Path(f"/proc/{own}/task/{own}/children").read_text().split())
        return [pid for pid in pids if name is None or process_name(pid) == name]

    def open_child(self, pid):
        """A pidfd, or None unless that process is alive and a child of this mgd."""
        with suppress(OSError):
            pidfd = os.pidfd_open(pid)
            with suppress(OSError):
                state, parent = process_status(pid)[:2]
                if self.process and int(parent) == self.process.pid and state not in "ZX":
                    return pidfd
            os.close(pidfd)
        return None


def process_name(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/comm").read_text().strip()
    return None


def remove_shared_memory(data):
    if data.exists():
        status = data.stat()
        for part in Path("/dev/shm").glob(f"mudguard-{status.st_dev:x}-{status.st_ino:x}-*"):
            with suppress(PermissionError):  # another user's, from an earlier use of the inode
                part.unlink()


def process_status(pid):
    """The fields of /proc/PID/stat, from the third on."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def cpu_seconds(pid, fields=2):
    """With four fields, the children that it has reaped count too."""
    return sum(map(int, process_status(pid)[11 : 11 + fields])) / os.sysconf("SC_CLK_TCK")


class Connection:
    """For "with". It connects when it must, and waits for an mgd that is starting."""

    def __init__(self, server):
        self.server, self.reader, self.writer, self.rest = server, None, None, b""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.drop()

    def drop(self):
        if self.writer:
            self.writer.transport.abort()
        self.writer = None

    async def send(self, method, path, body=b"", headers="", whole=True):
        """Unless it is whole, the last byte waits for finish()."""
        if self.writer and self.reader.at_eof():
            self.drop()
        while not self.writer:
            try:
                address = self.server.data / "mgd.sock"
                self.reader, self.writer = await asyncio.open_unix_connection(address)
            except OSError:
                await asyncio.sleep(POLL)
        if path.endswith(hrana.PATH):
            headers += hrana.option_headers(body)
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.rest = b"" if whole else data[-1:]
        self.writer.write(
            f"{method} {path} HTTP/1.1\r\nHost: mgd\r\nContent-Type: application/json\r\n"
            f"{headers}Content-Length: {len(data)}\r\n\r\n".encode()
            + data.removesuffix(self.rest)
        )

    async def finish(self):
        self.writer.write(self.rest)
        return await self.reply()

    async def receive(self):
        """The status, and the body: parsed if it is JSON."""
        try:
            head = await self.reader.readuntil(b"\r\n\r\n")
            length = re.search(rb"Content-Length: (\d+)", head)
            body = await self.reader.readexactly(int(length[1]) if length else 0)
        except (OSError, asyncio.IncompleteReadError) as cause:
            self.drop()
            raise Lost from cause
        if b"Connection: close" in head:
            self.drop()
        if not body or b"application/json" not in head:
            return int(head[9:12]), body
        reply = int(head[9:12]), json.loads(body)
        return hrana.plain_answer(*reply) if body.startswith(b'{"baton"') else reply

    async def call(self, *request):
        await self.send(*request)
        return await self.reply()

    async def reply(self):
        """A lost reply has the status 0."""
        try:
            return await self.receive()
        except Lost:
            return 0, None

    async def insist(self, *request):
        """For a request that is safe to repeat: until the server is able to answer it."""
        while not 0 < (reply := await self.call(*request))[0] < 500:
            await asyncio.sleep(POLL)
        return reply
