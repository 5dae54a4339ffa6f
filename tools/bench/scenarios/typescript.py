"""The TypeScript binding, beside libmg and better-sqlite3. Rows are objects."""

from .. import bindings, programs
from ..bench import Bench


def run(bench: Bench) -> None:
    peer = bench.peers / "better-sqlite3"
    built = (peer / "node_modules/better-sqlite3/build/better_sqlite3.node").exists()
    bench.report.machine["Node.js"] = programs.run("node", "--version").strip()
    program: list[programs.Word] = ["node", bench.build / "node/bench.mjs", peer]
    bindings.measure(bench, "TypeScript", program, "better-sqlite3" if built else None)
