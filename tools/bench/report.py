"""Figures and targets: printed as they come, and saved as JSON and Markdown."""

import json
import operator
import os
import platform
import re
import sqlite3
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

from .programs import run

Relation = Literal["at least", "at most", "under"]
RELATIONS = {"at least": operator.ge, "at most": operator.le, "under": operator.lt}


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


@dataclass
class Figure:
    name: str
    unit: str
    runs: list[float]
    median: float = field(init=False)

    def __post_init__(self) -> None:
        self.median = statistics.median(self.runs)

    @property
    def text(self) -> str:
        return f"{number(self.median)}{'' if self.unit.startswith('/') else ' '}{self.unit}"

    @property
    def spread(self) -> str:
        several = len(self.runs) > 1
        return f"{number(min(self.runs))} to {number(max(self.runs))}" if several else ""


@dataclass
class Chart:
    title: str
    figures: list[Figure]


@dataclass
class Target:
    name: str
    goal: str
    measured: str
    verdict: Literal["met", "missed", "not measured"]


@dataclass
class Section:
    name: str
    title: str
    charts: list[Chart] = field(default_factory=list)
    targets: list[Target] = field(default_factory=list)
    failure: str | None = None


def describe_machine(directory: Path, sqlite_header: Path) -> dict[str, str]:
    built = re.findall(r'#define SQLITE_VERSION +"(.*)"', sqlite_header.read_text())[0]
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return {
        "processor": model[1] if model else platform.machine(),
        "cores": str(len(os.sched_getaffinity(0))),
        "kernel": platform.release(),
        "file system": run("findmnt", "-fno", "FSTYPE", "--target", directory).strip(),
        "load at the start": f"{os.getloadavg()[0]:.1f}",
        "SQLite": built,
        "the system's SQLite": sqlite3.sqlite_version,
    }


class Report:
    def __init__(self, machine: dict[str, str], quick: bool) -> None:
        self.machine, self.quick = machine, quick
        self.sections: list[Section] = []
        print("; ".join(f"{key}: {value}" for key, value in machine.items()))
        if machine["file system"] == "tmpfs":
            print("Syncs cost nothing on tmpfs. Set TMPDIR to a directory on a disk.")
        if quick:
            print("This quick run uses little data and single short runs. Do not quote it.")

    def begin(self, name: str, title: str) -> None:
        self.sections.append(Section(name, title))
        print(f"\n{name}: {title}", flush=True)

    def fail(self, problem: str) -> None:
        section = self.sections[-1]
        section.failure = "\n".join(filter(None, (section.failure, problem)))
        print(f"  FAILED: {problem}", flush=True)

    def chart(self, title: str, unit: str, runs: dict[str, list[float]]) -> dict[str, Figure]:
        """Records figures that belong side by side, and returns them by name."""
        figures = {name: Figure(name, unit, values) for name, values in runs.items()}
        self.sections[-1].charts.append(Chart(title, list(figures.values())))
        print(f"  {title}")
        for figure in figures.values():
            print(f"    {figure.name:<46}{figure.text:>14}   {figure.spread}".rstrip(), flush=True)
        return figures

    def target(self, name: str, figure: Figure, relation: Relation, bound: float) -> None:
        """Holds a figure's median against a bound in its own unit."""
        met = RELATIONS[relation](figure.median, bound)
        goal = f"{relation} {Figure('', figure.unit, [bound]).text}"
        self._add(Target(name, goal, figure.text, "met" if met else "missed"))

    def ratio(
        self, name: str, figure: Figure, other: Figure | None, relation: Relation, bound: float
    ) -> None:
        """Holds the ratio of two medians against a bound. The other is None for an absent peer."""
        goal = f"{relation} {bound:g}x"
        if other is None:
            self._add(Target(name, goal, "-", "not measured"))
            return
        ratio = figure.median / other.median
        met = RELATIONS[relation](ratio, bound)
        self._add(Target(name, goal, f"{ratio:.3g}x", "met" if met else "missed"))

    def _add(self, target: Target) -> None:
        self.sections[-1].targets.append(target)
        print(f"  {target.verdict:<7} {target.name}: {target.measured} ({target.goal})", flush=True)

    def summary(self) -> str:
        verdicts = [target.verdict for section in self.sections for target in section.targets]
        counts = [f"{verdicts.count(verdict)} {verdict}" for verdict in sorted(set(verdicts))]
        failed = [section.name for section in self.sections if section.failure]
        text = f"Targets: {', '.join(counts) or 'none'}."
        return f"{text} Failed: {', '.join(failed)}." if failed else text

    def save(self, directory: Path) -> None:
        sections = [asdict(section) for section in self.sections]
        results = {"machine": self.machine, "quick": self.quick, "scenarios": sections}
        (directory / "results.json").write_text(json.dumps(results, indent=1) + "\n")
        (directory / "results.md").write_text("\n".join(self._markdown()) + "\n")

    def _markdown(self) -> list[str]:
        lines = ["# Results of `make bench" + (" QUICK=1`" if self.quick else "`"), ""]
        lines += [f"- {key}: {value}" for key, value in self.machine.items()]
        for section in self.sections:
            lines += ["", f"## {section.title}", ""]
            if section.failure:
                lines += ["This scenario failed.", ""]
            if section.charts:
                lines += [f"![{section.title}]({section.name}.svg)", ""]
            lines += ["| Target | Goal | Measured | |", "|---|---|---|---|"]
            lines += [f"| {' | '.join(asdict(target).values())} |" for target in section.targets]
        return lines
