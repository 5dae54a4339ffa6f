"""The Python package, beside libmg and sqlite3."""

import sys
from pathlib import Path

from .. import bindings
from ..bench import Bench

PROGRAM = Path(__file__).parent.parent / "python_binding.py"


def run(bench: Bench) -> None:
    path = f"PYTHONPATH={bench.build / 'python'}:{PROGRAM.parent.parent}"
    program = ["env", path, sys.executable, "-B", "-m", f"bench.{PROGRAM.stem}"]
    bindings.measure(bench, "Python", program, "sqlite3")
