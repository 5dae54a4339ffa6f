"""What a worker inherits from its template. Each scene ends in a power cut, as in scenes.py."""

import asyncio
import os
import signal
import sqlite3
from collections import Counter
from contextlib import closing

from kit.server import require
from kit.stage import TABLES, TENANT, Scenes, until

SCENES = Scenes()
scene, rounds = SCENES.add, SCENES.rounds
DRAWS = 8


async def session_of_a_template(stage):
    """Returns its header, and the template."""
    while True:
        session = (await stage.call("POST", "/sessions"))[1]["session_id"]
        header = f"X-Session-ID: {session}\r\n"
        (row,) = await stage.sql("SELECT mg_probe('pid') AS pid", header)
        if (group := os.getpgid(row["pid"])) in stage.server.children("mg-template"):
            return header, group
        await stage.call("DELETE", f"/sessions/{session}")
        await asyncio.sleep(0.01)


@scene
async def outsider_after_the_template(stage):
    """Only the worker's own locks tell plain SQLite that it is not the last connection, which
    would delete the WAL."""
    await stage.write(TABLES)
    await stage.restart()
    session, template = await session_of_a_template(stage)
    os.kill(template, signal.SIGKILL)
    await until(lambda: len(stage.server.children()) == 2)
    wal = stage.inode(f"{TENANT}-wal")
    with closing(sqlite3.connect(stage.data / TENANT)) as outsider:
        outsider.execute("SELECT * FROM c").fetchall()
    kept = (stage.data / f"{TENANT}-wal").exists() and stage.inode(f"{TENANT}-wal") == wal
    require(kept, "the WAL was deleted under a worker")
    await stage.sql("INSERT INTO c VALUES (1)", session)
    seen = await stage.sql("SELECT count(*) AS n FROM c")
    require(seen == [{"n": 1}], "a session's commit is lost:", seen)


@scene
async def random_numbers_of_siblings(stage):
    """The template of a new tenant has drawn numbers of its own, to put the file in WAL mode."""
    drawn = [(await stage.sql("SELECT random() AS n"))[0]["n"] for _ in range(DRAWS)]
    require(len(set(drawn)) == DRAWS, "workers drew the same numbers:", drawn)
    await stage.write(TABLES)


async def run(programs, folder, seed, name):
    await SCENES.perform_and_cut(name, programs, folder)
    return {"scenes": Counter([name])}
