"""trailing.py DIRECTORY: the memory of a migration run that is beaten to every file."""

import json
import os
import subprocess
import sys
from pathlib import Path

from client import new_id
from proxy import Proxy, fault, forward

FILES = 500
SLACK_KIB = 2048  # one ledger takes a fifth of this
beaten = []


@fault
def beat_to_it(request):
    """Another run applies each file first."""
    body = request.body
    copy = json.loads(body or "{}")
    if "checksum" in copy:
        copy = {k: v for k, v in copy.items() if k not in ("keep", "session_id")}
        request.body = json.dumps({**copy, "query_id": new_id()}, separators=(",", ":")).encode()
        request.body = request.body.ljust(len(body))
        beaten.append(forward(request).status)
        request.body = body
    return forward(request)


def peak_kib(proxy, directory):
    command = ["mgctl", "migrate", "up", f"http://{proxy.host}", directory, "--all"]
    # A child of this process would count our memory as its own.
    measured = subprocess.run(
        ["/usr/bin/time", "-f", "%M", *command],
        env={**os.environ, "MG_TOKEN": os.environ["ADMIN_TOKEN"]},
        capture_output=True,
        text=True,
        check=False,
    )
    assert measured.returncode == 0, measured.stderr
    return int(measured.stderr.split()[-1])


def main(directory):
    Path(directory).mkdir()
    for version in range(1, FILES + 1):
        Path(directory, f"{version}_step.sql").write_text(f"SELECT {version};")
    proxy = Proxy(os.environ["URL"].removeprefix("http://"))
    proxy.arm("beat_to_it")
    trailing = peak_kib(proxy, directory)
    assert beaten == [200] * FILES, beaten
    idle = peak_kib(proxy, directory)
    assert trailing < idle + SLACK_KIB, f"{trailing} KiB, against {idle} with nothing to do"


main(sys.argv[1])
