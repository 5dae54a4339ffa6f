"""That the checks can fail. Each mutant is a temporary copy of the checkout with one safeguard
taken out, and the test named for it must report a violation within so many rounds.

Run as a program in the checkout, this only checks that each patch still applies."""

import asyncio
import subprocess
import sys
from collections import Counter
from pathlib import Path

import cuts
import faults
import inherit
import late
import losses
import names
import scenes
from kit.rounds import violations
from kit.server import require

POWER_CUTS, FAULTS = (cuts.run, cuts.ROUND), (faults.run, faults.ROUND)
LOSSES = losses.run, losses.ROUND
VFS = "protocol/sqlite/vfs.c"
DURABLE = "supervisor/engine/commit/durable.c"
RESULT, SETTLE = "supervisor/engine/query/result.c", "supervisor/engine/commit/settle.c"
INHERIT = "worker/db/inherit.c"
NO_REWRITE = "!rewrite(wal, start)", "(false && !rewrite(wal, start))"
FIND, NO_WAIT = (
    "supervisor/store/receipts/find.c",
    ("syncer_await(f->receipts, &f->waiter)", "finish(f, NULL)"),
)
EXPIRE = "supervisor/store/receipts/history/expire.c"
SWITCH_TO_WAL = 'sql_exec(worker, "PRAGMA journal_mode = WAL")'
UNSYNCED_SWITCH = f"""sql_exec(worker, "PRAGMA synchronous = OFF") && {SWITCH_TO_WAL} &&
    sql_exec(worker, "PRAGMA synchronous = FULL")"""


def scene(name):
    return (late if name in late.SCENES else scenes).run, name


MUTANTS = {
    "the reconciler's write": (
        "worker/run/reconcile.c",
        ("!change_nonce(worker)", "(false && !change_nonce(worker))"),
        scene("commit_killed_before_it_shows"),
    ),
    "the intent's sync": (
        "supervisor/store/receipts/syncer.c",
        ("&& fdatasync(", "&& !intents && fdatasync("),
        POWER_CUTS,
    ),
    "the commit's sync": (
        DURABLE,
        ("fdatasync(lane->fd) == -1 ||", ""),
        POWER_CUTS,
    ),
    "a child's own locks": (
        INHERIT,
        ("fcntl(lock->fd, F_SETLK, &lock->range) == 0 &&", ""),
        (inherit.run, "outsider_after_the_template"),
    ),
    "a child's new seed": (
        INHERIT,
        ("sqlite3_randomness(0, NULL);", ""),
        (inherit.run, "random_numbers_of_siblings"),
    ),
    "a reply's wait for its sync": (
        RESULT,
        ("if (durable_wait(", "if (!committed && durable_wait("),
        POWER_CUTS,
    ),
    "a read's wait for the sync": (
        RESULT,
        ("if (durable_wait(", "if (query->intent != NULL && durable_wait("),
        POWER_CUTS,
    ),
    "a read's wait for a commit inside the fence": (
        DURABLE,
        ("|| intents_hide_commit(tenant)", ""),
        scene("read_of_a_commit_that_mgd_has_not_heard_of"),
    ),
    "the blank index after a failed sync": (
        DURABLE,
        ("!discard_index(own->tenant)", "false && !discard_index(own->tenant)"),
        scene("group_whose_sync_fails"),
    ),
    "the wait for the last process before the blanking": (
        DURABLE,
        ("!workers_gone(own->tenant->workers) ||", ""),
        scene("group_whose_template_dies_late"),
    ),
    "the blank index at the start": (
        SETTLE,
        ("\t\tdurable_doubt(tenant);", "\t\t(void)tenant;"),
        scene("commit_evicted_after_recovery"),
    ),
    "the receipts that a cover rebuilds": (
        SETTLE,
        ("rebuilt->count += query != NULL", "(void)query"),
        POWER_CUTS,
    ),
    "the wait for an unread cover": (
        SETTLE,
        ("if (engine->unread_covers == 0)", "if (true)"),
        scene("question_while_a_cover_is_unread"),
    ),
    "the refusal of a copy under an unread cover": (
        SETTLE,
        ("query_fail(record->query, &used)", "(void)used"),
        scene("copy_while_a_cover_is_unread"),
    ),
    "the generation in the state word": (
        "shm/block.c",
        ("generation << GENERATION_SHIFT", "(generation & 0) << GENERATION_SHIFT"),
        FAULTS,
    ),
    "the rewrite after a vacuum": (VFS, NO_REWRITE, scene("vacuum_found_by_recovery")),
    "the rewrite before an eviction": (VFS, NO_REWRITE, scene("commit_evicted_after_recovery")),
    "the rewrite of the catalog's WAL": (VFS, NO_REWRITE, scene("catalog_evicted_after_recovery")),
    "the rewrite of the history's WAL": (VFS, NO_REWRITE, scene("history_evicted_after_recovery")),
    "the check of the rewrite's sync": (
        VFS,
        ("fdatasync(fd) == 0", "fdatasync(fd) <= 0"),
        scene("vacuum_whose_rewrite_fails"),
    ),
    "the check of a WAL folder's sync": (
        VFS,
        ("return mg_folder_sync(dirname(copy))", "return mg_folder_sync(dirname(copy)) || true"),
        scene("catalog_with_a_new_wal"),
    ),
    "the sync of a new database": (
        "worker/db/connection.c",
        (SWITCH_TO_WAL, UNSYNCED_SWITCH),
        scene("new_database"),
    ),
    "the refusal of partial checkpoints": (
        VFS,
        ("return SQLITE_BUSY_SNAPSHOT", "return SQLITE_BUSY"),
        scene("checkpoint_after_a_reader"),
    ),
    "the sync of a cancel before arrival": (FIND, NO_WAIT, scene("cancel_before_a_power_cut")),
    "the sync of a failure before its status": (FIND, NO_WAIT, scene("failure_before_a_power_cut")),
    "the sync of a stopped intent before its status": (
        FIND,
        ("if (f->waiter.sequence >", "if (f->search.record.bare && f->waiter.sequence >"),
        scene("unsynced_intent_before_a_power_cut"),
    ),
    "the receipt of a failure without an intent": (
        "supervisor/engine/query/end.c",
        ("&& copy_could_write(query))", "&& false && copy_could_write(query))"),
        scene("failure_before_a_power_cut"),
    ),
    "the receipt of a refused intent": (
        "supervisor/engine/query/end.c",
        ("recorded = entry->item != NULL;", "recorded = true;"),
        scene("refused_intent_before_a_power_cut"),
    ),
    "the failure of a status whose sync failed": (
        "supervisor/store/receipts/find.c",
        ("? NULL : error);", "|| true ? NULL : error);"),
        scene("question_while_the_disk_takes_no_receipt"),
    ),
    "the look at the history for a used id": (
        "supervisor/store/receipts/syncer.c",
        ("if (!batch->has_history)", "if (true)"),
        FAULTS,
    ),
    "the look at the backlog for a used id": (
        "supervisor/store/receipts/syncer.c",
        ("\tif (check_id)\n", "\tif (false)\n"),
        POWER_CUTS,
    ),
    "ids by tenant": (
        "supervisor/store/receipts/scope.h",
        ("if (mg_id_equal(tenant, &scope->tenant))", "if (true)"),
        FAULTS,
    ),
    "room by tenant": (
        EXPIRE,
        ("&& mg_id_equal(&record->tenant, &quota->tenant)", ""),
        scene("neighbour_fills_the_history"),
    ),
    "the memory of jumps, for receipts": (
        EXPIRE,
        ("return stamp < clock->lowest", "return stamp < clock->highest - 7 * 86400000000"),
        scene("start_with_the_clock_ahead"),
    ),
    "the dating of keys by the saved clock": (
        "supervisor/store/receipts/clock.c",
        ("return now_us + MAX(", "return now_us + 0 * MAX("),
        scene("key_stored_while_a_jump_cannot_be_saved"),
    ),
    "the keeping of an id that is dated ahead": (
        EXPIRE,
        (": is_dated_ahead(pass, &record)", ": false && is_dated_ahead(pass, &record)"),
        scene("week_passes_with_the_clock_behind"),
    ),
    "the memory of jumps, for keys": (
        "supervisor/engine/query/dispatch.c",
        (".lowest / 1000 + retention_ms", ".highest / 1000"),
        FAULTS,
    ),
    "the unknown answer for an old id": (
        "supervisor/engine/query/answer.c",
        ("if (may_hide_commit(search, record))", "if (false && may_hide_commit(search, record))"),
        scene("week_passes"),
    ),
    "the refusal of an old id": (
        "supervisor/store/receipts/syncer.c",
        ("entry->refusal = INTENT_ID_TOO_OLD;", "continue;"),
        scene("week_passes"),
    ),
    "a reply's wait for the store": (
        "supervisor/engine/commit/replicate.c",
        ("|| remote_log_may_lag(log))", "|| true)"),
        LOSSES,
    ),
    'the wait for the store before "not committed"': (
        "supervisor/engine/query/answer.c",
        ("log == NULL || !denies", "true || !denies"),
        LOSSES,
    ),
    "If-None-Match on the log's objects": (
        "supervisor/store/remote/log.c",
        ("objects_put_new(", "objects_put("),
        LOSSES,
    ),
    "the sync of a new directory's name": (
        "supervisor/store/catalog/catalog.c",
        ("!sync_own_name(error)", "(false && !sync_own_name(error))"),
        (names.run, "first_start"),
    ),
    "the sync of its lock file": (
        "supervisor/base/claim.c",
        ("fsync(claim->data_fd) == 0", "true"),
        (names.run, "first_start"),
    ),
    "the move that undoes an import": (
        "supervisor/service/tenants/creation.c",
        ("if (creation->staged == NULL)\n\t\tfolder_remove", "if (true)\n\t\tfolder_remove"),
        (names.run, "undone_import"),
    ),
}
COPIED = """Makefile shm protocol supervisor worker tools/mgctl tools/sqlite tests/torture
build/sqlite build/test/obj""".split()


def rounds(tries):
    return [(name, tries) for name in MUTANTS]


def mutate(checkout, name):
    path, (old, new), _ = MUTANTS[name]
    source = (checkout / path).read_text()
    if (count := source.count(old)) != 1:
        raise LookupError(
            f"the mutant without {name} needs `{old}` once in {path}, not {count} times"
        )
    return source.replace(old, new)


def build(checkout, copy, name):
    subprocess.run(["cp", "-a", "--parents", *COPIED, copy], cwd=checkout, check=True)
    (copy / MUTANTS[name][0]).write_text(mutate(checkout, name))
    subprocess.run(["make", "VARIANT=test", "rig"], cwd=copy, check=True, capture_output=True)
    return copy / "build/test/tests/rigged"


async def run(checkout, folder, seed, size):
    name, tries = size
    test, amount = MUTANTS[name][2]
    programs = build(checkout, folder, name)
    for number in range(tries):
        try:
            await asyncio.create_task(test(programs, folder / str(number), seed + number, amount))
        except Exception as error:
            if not (found := violations(error)):
                raise
            print(f"  without {name}: {str(found[0])[:120]}", flush=True)
            return {"rounds until a check failed": Counter({f"without {name}": number + 1})}
    require(False, "no check failed without", name)


def check_patches(checkout):
    """Builds nothing. Returns what is wrong with each mutant that no longer applies."""
    problems = []
    for name in MUTANTS:
        try:
            mutate(checkout, name)
        except (LookupError, OSError) as error:
            problems.append(str(error))
    return "\n".join(problems)


if __name__ == "__main__":
    sys.exit(check_patches(Path()) or None)
