"""For Python tests that restart mgd often, or act on its fault points and workers."""

import os
import re
import select
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

from client import wait_until


class Fault:
    """Arms a fault point (protocol/system/fault.h) with "kill", "hold" or "fail"."""

    def __init__(self, point, action):
        self.file = Path(os.environ["MG_FAULTS"], f"{point}.{action}")
        self.file.touch()

    def wait(self):
        wait_until(lambda: not self.file.exists())

    def release(self):
        self.file.with_suffix(".held").unlink()


def children(pid):
    listing = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, check=False)
    return [int(child) for child in listing.stdout.split()]


def kill_worker(pid):
    """Does nothing if that pid is no longer a child of this test's mgd."""
    with suppress(ProcessLookupError, FileNotFoundError):
        process = os.pidfd_open(pid)
        parent = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1]
        if parent == os.environ["MGD_PID"]:
            signal.pidfd_send_signal(process, signal.SIGKILL)
        os.close(process)


class Daemon:
    """An mgd on $DATA, for a "with" block in a test whose setup() starts none."""

    def __init__(self, *options):
        self.command = ["mgd", os.environ["DATA"], "--listen", "127.0.0.1:0", *options]
        self.process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, failure, *_):
        self.process.send_signal(signal.SIGKILL if failure else signal.SIGTERM)
        assert self.process.wait(30) == 0 or failure, "mgd did not stop cleanly"

    def start(self):
        environment = dict(os.environ)
        for name in "ASAN_OPTIONS", "UBSAN_OPTIONS":
            environment[name] = environment.get(name, "") + ":log_path=stderr"
        path = Path(os.environ["LOG"])
        with path.open("ab") as log:
            start = log.tell()
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log, env=environment)

        def ready():
            assert self.process.poll() is None, "mgd exited before it was ready"
            return re.search(rb"ready url=(http://[0-9.:]+)\s", path.read_bytes()[start:])

        os.environ["URL"] = wait_until(ready)[1].decode()
        os.environ["ADMIN_TOKEN"] = Path(os.environ["DATA"], "admin.token").read_text().strip()
        os.environ["MGD_PID"] = str(self.process.pid)

    def await_death(self):
        assert self.process.wait(30) == -signal.SIGKILL

    def crash(self):
        """Kills mgd, and checks that its workers go with it."""
        workers = []
        for pid in children(self.process.pid):
            with suppress(ProcessLookupError):
                workers.append(os.pidfd_open(pid))
        self.process.kill()
        self.await_death()
        for worker in workers:
            assert select.select([worker], [], [], 30)[0], "a worker outlived mgd"
            os.close(worker)
