"""The test's end of rig/tape.h."""

import ctypes
import mmap
import struct
import uuid
from collections import namedtuple
from enum import IntEnum, IntFlag

Call = IntFlag("Call", "WRITE SYNC NAME READ DESCRIPTOR PROCESS MEMORY SHARED_MEMORY MESSAGE")
Role = IntEnum("Role", "MGD FORK_SERVER WORKER", start=0)
Kind = IntEnum("Kind", "WRITE TRUNCATE SYNC CREATE MKDIR REMOVE RENAME")
KILL_BEFORE, KILL_AFTER, FAIL_AND_KILL, HOLD = -1, -2, -3, -4
DAY = 86400
WRONG_CLOCKS = [0, 0, 3600, -3600, 2 * DAY, -2 * DAY, 8 * DAY, -8 * DAY, 400 * DAY]
CAPACITY = 256 << 20  # sparse

EVENT = struct.Struct("=IIQqQQ")
Event = namedtuple("Event", "begun kind ended result inode argument bytes")


class Trap(ctypes.Structure):
    _fields_ = [
        *((name, ctypes.c_int32) for name in "calls countdown effect lasting hits".split()),
        ("releases", ctypes.c_int32),
        ("inode", ctypes.c_uint64),
    ]

    def set(self, calls, countdown, effect, lasting=False, inode=0):
        """A call that is held stays so."""
        self.calls = 0
        self.countdown, self.effect, self.lasting, self.inode = countdown, effect, lasting, inode
        self.calls = calls

    def lift(self):
        self.calls = 0
        self.releases += 1

    @property
    def waiting(self):
        return self.calls != 0 and self.countdown > 0


class Clocks(ctypes.Structure):
    _fields_ = [("passed_s", ctypes.c_int64), ("wrong_s", ctypes.c_int64)]


class Header(ctypes.Structure):
    _fields_ = [
        ("length", ctypes.c_uint64),
        ("clocks", Clocks),
        ("recording", ctypes.c_int32),
        ("sparing", ctypes.c_int32),
        ("traps", Trap * len(Role)),
        ("failed_syncs", ctypes.c_uint64 * 65),
    ]


class Tape:
    def __init__(self, folder, recording):
        folder.mkdir()
        (folder / "boot_id").write_text(f"{uuid.uuid4()}\n")
        with (folder / "tape").open("w+b") as file:
            file.truncate(CAPACITY if recording else mmap.PAGESIZE)
            self.memory = mmap.mmap(file.fileno(), 0)
        self.header = Header.from_buffer(self.memory)
        self.header.recording = recording
        self.traps, self.clocks = self.header.traps, self.header.clocks

    @property
    def now(self):
        """The clock of a recording: every call that has returned lies before this position."""
        return self.header.length

    def read(self):
        """The events, and where they end. That is before `now` if a process died inside a call,
        since nobody knows what that call did."""
        events, at = [], 0
        while at < self.now:
            start = ctypes.sizeof(Header) + at
            size, kind, ended, *rest = EVENT.unpack_from(self.memory, start)
            if ended == 0:
                break
            events.append(
                Event(at, kind, ended, *rest, self.memory[start + EVENT.size : start + size])
            )
            at += size
        return events, at
