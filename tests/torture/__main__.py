"""tests/torture [--seed N] [--jobs N] PROGRAMS TEST=SIZE...

PROGRAMS is the folder that has bin/mgd. docs/reliability.md describes the tests:
faults=COUNT, cuts=COUNT, losses=COUNT, names=TIMES, scenes=TIMES, late=TIMES, inherit=TIMES,
sweep=SITES, memory=SITES, descriptors=CLIENTS, full=TIMES, soak=MINUTES, and, given the checkout
in place of PROGRAMS, mutants=ROUNDS.
"""

import argparse
import importlib
import random
import sys
from pathlib import Path

from kit import rounds


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--seed", type=int, default=random.randrange(10**9))
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("programs", type=lambda path: Path(path).resolve())
    parser.add_argument("tests", nargs="+", type=lambda word: word.split("="))
    arguments = parser.parse_args()
    for name, size in arguments.tests:
        print(f"{name}={size} with seed {arguments.seed}", flush=True)
        test = importlib.import_module(name)
        if not rounds.run(test, arguments.programs, arguments.seed, int(size), arguments.jobs):
            sys.exit(1)


main()
