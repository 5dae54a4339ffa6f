"""The Rust crate, beside libmg and rusqlite."""

from .. import bindings
from ..bench import Bench


def run(bench: Bench) -> None:
    bindings.measure(bench, "Rust", [bench.native("rust")], "rusqlite")
