"""Power cuts that lose names. An act is cut after each create, rename and removal, and loses each
of its latest unsynced names alone, and then all of them. mgd must start, with the right tenants."""

import shutil
from collections import Counter
from itertools import count

from kit import disk
from kit.admin import Admin
from kit.server import Connection, Server, require
from kit.tape import Kind
from kit.workload import Workload

LATEST = 12


class Losing:
    """Dice by which all survives but the names at these places, counted from the latest."""

    def __init__(self, places):
        self.places, self.throws, self.choices = places, count(), 0

    def choice(self, chances):
        self.choices += 1
        return 0.5 if self.choices == 1 else 1  # the first is for the names, the rest for files

    def random(self):
        return 1 if next(self.throws) in self.places else 0


async def first_start(server, admin):
    await admin.tenant("create")
    return 0


async def undone_import(server, admin):
    with Connection(server) as connection:
        await connection.call("GET", "/health")
    begun, fault = server.tape.now, server.folder / "faults/catalog-before-commit.fail"
    fault.touch()
    await admin.tenant("import")
    require(not fault.exists(), "the import did not get as far as the catalog")
    await admin.tenant("create")
    return begun


ACTS = {act.__name__: act for act in (first_start, undone_import)}


def rounds(times):
    return list(ACTS) * times


async def run(programs, folder, seed, act):
    async with Server(programs, folder / "recording", recording=True) as server:
        admin = Admin(Workload(server, seed, {}))
        begun = await ACTS[act](server, admin)
    events, end = server.tape.read()
    recorded, images = disk.Disk(events, server.data.parent.stat().st_ino), {}
    cuts = [event.ended for event in events if event.kind >= Kind.CREATE]
    for cut in [*(cut for cut in cuts if begun <= cut <= end), end]:
        for places in [*([place] for place in range(LATEST)), range(len(events))]:
            image = recorded.image(cut, Losing(places))
            images[frozenset(image), cut == end] = cut, image
    for cut, image in images.values():
        server = Server(programs, folder / "cut")
        server.exits = set()
        disk.write_image(image, server.data.parent)
        async with server:
            await admin.check(server, cut)
        shutil.rmtree(server.folder)
    return {"cuts": Counter({act: len(images)})}
