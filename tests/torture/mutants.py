"""That the checks can fail. Each mutant is a temporary copy of the checkout with one safeguard
taken out, and the test named for it must report a violation within so many rounds."""

import asyncio
import subprocess
from collections import Counter

import cuts
import faults
import names
import scenes
from kit.rounds import violations
from kit.server import require

POWER_CUTS, FAULTS = (cuts.run, cuts.ROUND), (faults.run, faults.ROUND)
MUTANTS = {
    "the reconciler's write": (
        "worker/run/reconcile.c",
        ("!change_nonce(worker)", "(false && !change_nonce(worker))"),
        POWER_CUTS,
    ),
    "the intent's sync": (
        "supervisor/receipts/syncer.c",
        ("&& fdatasync(", "&& !intents && fdatasync("),
        POWER_CUTS,
    ),
    "the commit's sync": (
        "worker/db/connection.c",
        ("synchronous = FULL", "synchronous = NORMAL"),
        POWER_CUTS,
    ),
    "the generation in the state word": (
        "shm/block.c",
        ("generation << GENERATION_SHIFT", "(generation & 0) << GENERATION_SHIFT"),
        FAULTS,
    ),
    "the rewrite of a WAL in doubt": (
        "protocol/ipc/rewrite.c",
        ("end = MIN(end, size)", "end = 0"),
        (scenes.run, "commit_found_by_recovery"),
    ),
    "the refusal of partial checkpoints": (
        "protocol/ipc/checkpoint.c",
        ("? SQLITE_BUSY_SNAPSHOT", "? SQLITE_BUSY"),
        (scenes.run, "checkpoint_after_a_reader"),
    ),
    "the sync of a new directory's name": (
        "supervisor/tenants/catalog.c",
        ("!sync_own_name(error)", "(false && !sync_own_name(error))"),
        (names.run, "first_start"),
    ),
    "the sync of its lock file": (
        "supervisor/claim.c",
        ("fsync(claim->data_fd) == 0", "true"),
        (names.run, "first_start"),
    ),
    "the move that undoes an import": (
        "supervisor/tenants/admin/creation.c",
        ("if (creation->staged == NULL)\n\t\tfolder_remove", "if (true)\n\t\tfolder_remove"),
        (names.run, "undone_import"),
    ),
}
COPIED = "Makefile shm protocol supervisor worker tools/mgctl tests/torture build/test/obj".split()


def rounds(tries):
    return [(name, tries) for name in MUTANTS]


def build(checkout, copy, path, change):
    subprocess.run(["cp", "-a", "--parents", *COPIED, copy], cwd=checkout, check=True)
    source = (copy / path).read_text()
    assert change[0] in source, f"{path} no longer has {change[0]}"
    (copy / path).write_text(source.replace(*change))
    subprocess.run(["make", "VARIANT=test", "rig"], cwd=copy, check=True, capture_output=True)
    return copy / "build/test/tests/rigged"


async def run(checkout, folder, seed, size):
    name, tries = size
    path, change, (test, amount) = MUTANTS[name]
    programs = build(checkout, folder, path, change)
    for number in range(tries):
        try:
            await asyncio.create_task(test(programs, folder / str(number), seed + number, amount))
        except Exception as error:
            if not (found := violations(error)):
                raise
            print(f"  without {name}: {str(found[0])[:120]}", flush=True)
            return {"rounds until a check failed": Counter({f"without {name}": number + 1})}
    require(False, "no check failed without", name)
