"""The shipped HAProxy configuration in front of two nodes."""

import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import closing
from itertools import count

from client import Client, in_parallel, wait_until

CONFIG = os.environ["ROOT"] + "/tools/packaging/haproxy/haproxy.cfg"
SOCKET = os.environ["MUDGUARD_ADMIN_SOCKET"]


def serve():
    """Becomes HAProxy, and prints its URL. It cannot pick a port itself, so it inherits one."""
    listener = socket.create_server(("127.0.0.1", 0))
    listener.set_inheritable(True)
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    os.environ["MUDGUARD_BIND"] = f"fd@{listener.fileno()}"
    os.execvp("haproxy", ["haproxy", "-db", "-f", CONFIG])


def route(verb, tenant, backend):
    with socket.socket(socket.AF_UNIX) as admin:
        admin.connect(SOCKET)
        admin.sendall(f"{verb} map {os.environ['MUDGUARD_MAP']} {tenant} {backend}\n".encode())
        assert not admin.makefile().read().strip()


class Load:
    def __init__(self, token):
        self.token, self.numbers, self.done = token, count(2), threading.Event()
        self.committed, self.refusals = {}, 0

    def client(self):
        return closing(Client(self.token, "acme"))

    def write_with_keys(self):
        """Sends each write until it is accepted, and then once more."""
        with self.client() as client:
            while not self.done.is_set():
                number = next(self.numbers)
                first, again = (self.insist(client, number) for _ in range(2))
                assert again["idempotency_replayed"], again
                assert again["original_query_id"] == first["query_id"], again
                self.committed[number] = first["query_id"]

    def insist(self, client, number):
        def accepted():
            answer = client.sql(f"INSERT INTO t VALUES ({number})", idempotency_key=str(number))
            assert answer.status in (200, 423), answer
            self.refusals += answer.status == 423
            return answer.status == 200 and answer.json

        return wait_until(accepted)

    def write_and_hang_up(self):
        """Reads no reply, and believes whichever node then gives a final status."""
        while not self.done.is_set():
            number = next(self.numbers)
            with self.client() as client:
                query_id = client.start(f"INSERT INTO t VALUES ({number})")
                time.sleep(number % 5 * 0.004)
            if self.settle(query_id):
                self.committed[number] = query_id

    def settle(self, query_id):
        with self.client() as client:

            def final():
                status = client.status(query_id)
                if not status.get("terminal_state"):
                    client.cancel(query_id)
                return status.get("terminal_state") and status

            return wait_until(final)["committed"]

    def await_writes(self):
        wanted = len(self.committed) + 10
        wait_until(lambda: len(self.committed) >= wanted)

    def move(self, old, new, backend):
        self.await_writes()
        refusals = self.refusals
        subprocess.run(["mgctl", "tenant", "move", old, "acme", new], check=True)
        wait_until(lambda: self.refusals > refusals)
        route("set", "acme", backend)
        self.await_writes()


def move_under_load(token, a, b):
    load = Load(token)

    def operate():
        try:
            load.move(a, b, "node2")
            load.move(b, a, "node1")
        finally:
            load.done.set()

    in_parallel(operate, load.write_with_keys, load.write_with_keys, load.write_and_hang_up)
    with load.client() as client:
        rows = [row["n"] for row in client.rows("SELECT n FROM t WHERE n > 1 ORDER BY n")]
        assert rows == sorted(load.committed), (rows, sorted(load.committed))
        epochs = {n: client.status(i)["last_commit_epoch"] for n, i in load.committed.items()}
        in_order = client.rows("SELECT n FROM t WHERE n > 1 ORDER BY rowid")
        assert [row["n"] for row in in_order] == sorted(epochs, key=epochs.get)
