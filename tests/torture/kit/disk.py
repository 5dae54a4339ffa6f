"""What a disk may hold after a power cut, worked out from a tape.

Nothing is safe until it is synced: a file's bytes and size by a sync of the file, a name by a sync
of its folder, which for a rename is the new one. Of the rest, any part may survive. A write
may be torn at any sector. A rename is atomic, and the changes to one name keep their order. What a
failed sync covered stays unsafe for good, because Linux marks those pages clean.
"""

import os
from collections import defaultdict
from dataclasses import dataclass, field, replace
from math import inf

from kit.tape import Kind

SECTOR = 512


@dataclass(eq=False)
class Node:
    is_folder: bool
    changes: list = field(default_factory=list)  # of a file's content
    unsynced: list = field(default_factory=list)


@dataclass(eq=False)
class Change:
    begun: int
    ended: int
    safe_at: float = inf
    failed: bool = False  # its sync did, so only the page cache has it
    offset: int = 0  # of a write; without data, the new size
    data: bytes = None
    names: dict = None  # (folder, name): its new node, or None


class Disk:
    def __init__(self, events, root_inode):
        self.root = Node(is_folder=True)
        self.nodes, self.names, self.name_changes = {root_inode: self.root}, {}, []
        for event in events:
            if (node := self.nodes.get(event.inode)) is None:
                continue
            if event.kind == Kind.SYNC:
                self.sync(node, event)
            elif event.result != -1:
                (self.change_name if node.is_folder else self.change_file)(node, event)

    def sync(self, node, event):
        if event.result == -1 and node.is_folder:
            return
        until = event.argument if event.result == 0 else event.begun
        covered = [change for change in node.unsynced if change.ended <= until]
        node.unsynced = [change for change in node.unsynced if change.ended > until]
        for change in covered:
            if event.result == 0 or change.data is None:
                change.safe_at = event.ended
            else:
                change.failed = True

    def change_file(self, node, event):
        data = event.bytes[: event.result] if event.kind == Kind.WRITE else None
        change = Change(event.begun, event.ended, offset=event.argument, data=data)
        node.changes.append(change)
        node.unsynced.append(change)

    def change_name(self, folder, event):
        words = event.bytes.split(b"\0")
        name = folder, words[0].decode()
        if event.kind == Kind.RENAME:
            folder = self.nodes[event.argument]
            names = {name: None, (folder, words[1].decode()): self.names[name]}
        elif event.kind == Kind.REMOVE:
            names = {name: None}
        elif self.names.get(name):
            return  # opened with O_CREAT, but it was there
        else:
            names = {name: Node(is_folder=event.kind == Kind.MKDIR)}
            self.nodes[event.result] = names[name]
        change = Change(event.begun, event.ended, names=names)
        self.names |= names
        self.name_changes.append(change)
        folder.unsynced.append(change)

    def image(self, cut, dice=None):
        """Path: content, or None for a folder, parents first. Without dice, nothing is lost."""

        def chance():
            return dice.choice([0, 0, 0.5, 0.9, 1]) if dice else 1

        listing = defaultdict(dict)
        for change in self.surviving_names(cut, dice, chance()):
            for (folder, name), node in change.names.items():
                listing[folder][name] = node
        image, folders = {}, [("", self.root)]
        for path, folder in folders:
            for name, node in listing[folder].items():
                if node and node.is_folder:
                    image[path + name] = None
                    folders.append((f"{path}{name}/", node))
                elif node:
                    image[path + name] = content(node, cut, dice, chance())
        return image

    def surviving_names(self, cut, dice, chance):
        kept, needed = [], set()
        for change in reversed(self.name_changes):
            if change.begun < cut and (
                change.safe_at <= cut or needed & change.names.keys() or lucky(dice, chance)
            ):
                kept.append(change)
                needed |= change.names.keys()
        return reversed(kept)


def lucky(dice, chance):
    return chance == 1 or dice.random() < chance


def content(node, cut, dice, chance):
    file = bytearray()
    for change in node.changes:
        if change.begun >= cut:
            break
        odds = 1 if change.safe_at <= cut else chance
        if change.data is None:
            if lucky(dice, odds):
                del file[change.offset :]
                file += bytes(change.offset - len(file))
            continue
        start, end = change.offset, change.offset + len(change.data)
        torn = odds < 1 and dice.random() < 0.5
        edges = range(start - start % SECTOR + SECTOR, end, SECTOR) if torn else []
        for left, right in zip([start, *edges], [*edges, end], strict=True):
            if lucky(dice, odds):
                file += bytes(max(0, right - len(file)))
                file[left:right] = change.data[left - start : right - start]
    return bytes(file)


def evict(node, path):
    """The kernel drops the real file's clean pages, and with them what a failed sync covered."""
    cached = content(node, inf, None, 1)
    kept = replace(node, changes=[change for change in node.changes if not change.failed])
    stored = content(kept, inf, None, 1).ljust(len(cached), b"\0")
    with path.open("r+b") as file:
        for at in range(0, len(cached), SECTOR):
            if (sector := stored[at : at + SECTOR]) != cached[at : at + SECTOR]:
                os.pwrite(file.fileno(), sector, at)


def write_image(image, root):
    for path, data in image.items():
        if data is None:
            (root / path).mkdir(0o700)
        else:
            (root / path).touch(0o600)
            (root / path).write_bytes(data)


def differences(image, root):
    """Where the real folder is not the image. SQLite writes a -shm file through memory."""
    real = {
        str(path.relative_to(root)): None if path.is_dir() else path.read_bytes()
        for path in root.rglob("*")
        if not path.is_socket()
    }
    return [
        path
        for path in real.keys() | image.keys()
        if real.get(path, "absent") != image.get(path, "absent") and not path.endswith("-shm")
    ]
