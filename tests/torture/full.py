"""A real full disk, and a real full /dev/shm: each a small tmpfs in a private namespace."""

import asyncio
import ctypes
import os
import subprocess
from collections import Counter
from contextlib import suppress
from pathlib import Path

from kit.server import POLL, Server
from kit.workload import Client, Workload

CLONE_NEWNS, CLONE_NEWUSER = 0x20000, 0x10000000
CLIENTS, FULL_FOR = 9, 0.3  # seconds


def enter_namespace():
    user, group = os.getuid(), os.getgid()
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWUSER | CLONE_NEWNS) == -1:
        raise OSError(ctypes.get_errno(), "this test needs user namespaces")
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"0 {user} 1")
    Path("/proc/self/gid_map").write_text(f"0 {group} 1")


async def fill(workload, mount):
    with (mount / "ballast").open("wb", buffering=0) as ballast, suppress(OSError):
        while True:
            ballast.write(bytes(1 << 20))
    clock = asyncio.get_running_loop()
    clock.call_later(FULL_FOR, (mount / "ballast").unlink)

    async def go_on():
        return (mount / "ballast").exists()

    await workload.run(CLIENTS, go_on)


async def run(programs, folder, seed, times):
    mounts, faults = {"disk": folder / "disk", "/dev/shm": Path("/dev/shm")}, Counter()
    mounts["disk"].mkdir()
    enter_namespace()
    for mount in mounts.values():
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", mount], check=True)
    async with Server(
        programs, folder, idle_worker_timeout="20ms", idle_template_timeout="20ms"
    ) as server:
        server.exits = set()
        workload = Workload(server, seed)
        await workload.create_tenants()
        for number, (name, mount) in enumerate([*mounts.items()] * times):
            workload.seed = f"{seed} {number}"
            await asyncio.sleep(0.1 * (number // 2 % 2))  # every other time, the tenants are idle
            await fill(workload, mount)
            faults[f"{name} filled"] += 1
            for tenant in range(len(workload.tenants)):
                with Client(workload, CLIENTS + tenant) as client:
                    while not await client.act("transfer"):
                        await asyncio.sleep(POLL)
        await workload.check()
    subprocess.run(["umount", "--lazy", mounts["disk"]], check=True)
    return {"faults": faults, "requests": workload.tally}
