import argparse
import importlib
import pkgutil
import signal
import sys
import tempfile
import time
from pathlib import Path

from . import charts, scenarios
from .bench import Bench
from .programs import Failure
from .report import Report, describe_machine

NAMES = [module.name for module in pkgutil.iter_modules(scenarios.__path__)]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench", description="Measure Mudguard beside its peers.")
    parser.add_argument("--build", type=Path, required=True, help="what make has built")
    parser.add_argument("--peers", type=Path, required=True, help="holds postgres/ and datasette/")
    parser.add_argument("--out", type=Path, required=True, help="for the results and charts")
    parser.add_argument("--quick", action="store_true", help="only show that the scenarios work")
    parser.add_argument("--only", default=",".join(NAMES), help="default: %(default)s")
    options = parser.parse_args()
    for name in options.only.split(","):
        if name not in NAMES:
            parser.error(f'there is no scenario "{name}"; choose from {", ".join(NAMES)}')
    return options


def main() -> int:
    options, start = parse_options(), time.monotonic()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="mudguard-bench.") as directory:
        machine = describe_machine(Path(directory), Path("build/sqlite/sqlite3.h"))
        report = Report(machine, options.quick)
        bench = Bench(options.build.resolve(), options.peers.resolve(), Path(directory), report)
        for name in options.only.split(","):
            scenario = importlib.import_module(f"{scenarios.__name__}.{name}")
            report.begin(name, (scenario.__doc__ or name).splitlines()[0].rstrip("."))
            try:
                scenario.run(bench)
            except (Failure, OSError) as failure:
                report.fail(str(failure))
    options.out.mkdir(parents=True, exist_ok=True)
    report.save(options.out)
    for section in report.sections:
        if section.charts:
            (options.out / f"{section.name}.svg").write_text(charts.draw(section))
    print(f"\n{report.summary()} It took {time.monotonic() - start:.0f} s; see {options.out}.")
    return any(section.failure for section in report.sections)


try:
    sys.exit(main())
except KeyboardInterrupt:
    sys.exit(130)
