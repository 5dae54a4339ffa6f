"""Many logins at once, and mgctl on a terminal."""

import base64
import os
import pty
import select
import subprocess

from client import Client
from daemon import Fault


def login(name, password):
    """Sends it; receive() gives the answer."""
    client = Client()
    pair = base64.b64encode(f"{name}:{password}".encode()).decode()
    client.send("GET", "/queries", headers={"Authorization": f"Basic {pair}"})
    return client


def answers(clients, count):
    """Waits for that many answers, takes their clients off the list, and returns the statuses."""
    statuses = []
    while len(statuses) < count:
        sockets = {client.connection.sock: client for client in clients}
        ready = select.select(list(sockets), [], [], 60)[0]
        assert ready, "no answer came"
        clients.remove(sockets[ready[0]])
        statuses.append(sockets[ready[0]].receive().status)
    return statuses


def flood():
    assert login("bob", "first secret").receive().status == 200
    hold = Fault("password-before-hash", "hold")
    waiting = [login("carol", "other")]
    hold.wait()
    waiting += [login("carol", "other") for _ in range(40)]  # they share one place

    # A name gets four places, whether or not it is a user's.
    for name in "bob", "nobody":
        guesses = [login(name, f"guess{i}") for i in range(10)]
        assert answers(guesses, 6) == [503] * 6
        waiting += guesses
    guesses = [login(f"stranger{i}", "guess") for i in range(30)]
    assert answers(guesses, 7) == [503] * 7  # 32 places, of which 9 were taken

    assert login("bob", "first secret").receive().status == 200
    assert Client().scalar("SELECT 7") == 7
    hold.release()
    assert [client.receive().status for client in waiting] == [200] * 41 + [401] * 8


def converse(arguments, *turns):
    """Runs mgctl on a terminal, typing each answer at its prompt. Returns its status and output."""
    ours, theirs = pty.openpty()
    command = ["setsid", "--ctty", "mgctl", *arguments[:2], os.environ["DATA"], *arguments[2:]]
    process = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs)
    seen = b""
    for prompt, answer in turns:
        while prompt not in seen:
            assert select.select([ours], [], [], 30)[0], seen
            seen += os.read(ours, 4096)
        os.write(ours, answer)
    status = process.wait(60)
    while select.select([ours], [], [], 0)[0]:
        seen += os.read(ours, 4096)
    return status, seen


def terminal():
    passwd = ["user", "passwd", "bob"]
    assert converse(passwd, (b"Password: ", b"one\n"), (b"Again: ", b"two\n"))[0] == 1
    status, seen = converse(passwd, (b"Password: ", b"typed\n"), (b"Again: ", b"typed\n"))
    assert status == 0 and b"typed" not in seen, seen
    assert converse(["tenant", "drop", "acme"], (b"[y/N]", b"\n"))[0] == 1
    assert converse(["tenant", "drop", "default"], (b"[y/N]", b"y\n"))[0] == 0
