"""Splits a test into rounds, each with a seed and a scratch folder of its own, and adds them up.

A test is a module with `async run(programs, folder, seed, size)`, which returns named Counters. It
has ROUND, the size of one round, or `rounds(size)`, which lists them, or else it is one round.
"""

import asyncio
import multiprocessing
import shutil
import sys
import tempfile
import traceback
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from kit.server import Violation

PATIENCE = 300  # seconds for a round; an outcome that stays unknown ends here


def violations(error):
    if isinstance(error, BaseExceptionGroup):
        return [found for inner in error.exceptions for found in violations(inner)]
    return [error] if isinstance(error, Violation) else []


def run_round(run, programs, seed, size, patience):
    """Returns the counts, or else what went wrong. Then the folder is kept."""
    folder = Path(tempfile.mkdtemp(prefix="torture."))
    try:
        counts = asyncio.run(asyncio.wait_for(run(programs, folder, seed, size), patience))
    except Exception as error:
        found = violations(error)
        what = f"violation: {found[0]}" if found else traceback.format_exc(-3)
        return f"the round with seed {seed} failed, and its files are in {folder}\n{what}"
    shutil.rmtree(folder)
    return counts


def split(test, size):
    if hasattr(test, "rounds"):
        return test.rounds(size), PATIENCE
    if hasattr(test, "ROUND"):
        return [min(test.ROUND, size - done) for done in range(0, size, test.ROUND)], PATIENCE
    return [size] if size else [], None


def run(test, programs, seed, size, jobs):
    (sizes, patience), totals = split(test, size), defaultdict(Counter)
    failures = 0
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("fork")) as pool:
        futures = [
            pool.submit(run_round, test.run, programs, seed + number, part, patience)
            for number, part in enumerate(sizes)
        ]
        for future in futures:
            if isinstance(counts := future.result(), str):
                print(counts, flush=True)
                failures += 1
                continue
            if sys.stdout.isatty():
                print(f"  round {futures.index(future) + 1} of {len(futures)}", end="\r")
            for title, counter in counts.items():
                totals[title].update(counter)
    for title, counter in totals.items():
        print(
            f"  {title}" + (f": {counter.total()}" if title in ("faults", "cuts", "losses") else "")
        )
        for name, count in sorted(counter.items()):
            print(f"    {count:8} {name}", flush=True)
    return failures == 0
