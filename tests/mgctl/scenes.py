"""Scenes that need a proxy, a rigged mgd or many samples."""

import errno
import json
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

from client import ENDLESS, Client, wait_until

ROOT, BUILD, DATA = (Path(os.environ[name]) for name in ("ROOT", "BUILD", "DATA"))
sys.path += [str(ROOT / "tests/clients"), str(ROOT / "tests/torture")]

from kit.tape import Call, Role, Tape  # noqa: E402
from proxy import Proxy  # noqa: E402


def through_proxy(fault):
    """The URL of a proxy to mgd, at which the function answers each request."""
    proxy = Proxy(os.environ["URL"].removeprefix("http://"))
    proxy.fault = fault
    os.environ["MG_TOKEN"] = os.environ["ADMIN_TOKEN"]
    return f"http://{proxy.host}"


def migrations():
    folder = DATA.parent / "migrations"
    folder.mkdir()
    (folder / "1_a.sql").write_text("CREATE TABLE t (n);")
    return folder


def interrupt_last_listing():
    """A batch ends by listing the tenants again, for any that are new."""
    listings, held = [], threading.Event()

    def hold_second_listing(request):
        listings.append(request.path == "/admin/tenants")
        if listings[-1] and sum(listings) == 2:
            held.set()
            return request.await_hangup()
        return request.forwarder()()

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    url = through_proxy(hold_second_listing)
    command = ["mgctl", "migrate", "up", url, migrations(), "--all", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as run:
        assert held.wait(30)
        run.send_signal(signal.SIGINT)
        report = json.load(run.stdout)
    assert report["counts"]["migrated"] == 1, report
    assert (run.returncode, report["stopped"]) == (0, None), (run.returncode, report)


def replies_with_more_keys():
    def widen(value):
        """Settings are left alone: each of their keys is a setting."""
        if isinstance(value, dict):
            for key in value.keys() - {"settings", "overrides", "applied"}:
                widen(value[key])
            value["later"] = {"list": [1, None], "text": "\x1b[2J"}
        elif isinstance(value, list):
            for item in value:
                widen(item)

    def add_keys(request):
        reply = request.forwarder()()
        has_rows = request.is_sql
        return reply.edited(widen) if reply.body[:1] in (b"{", b"[") and not has_rows else reply

    url, caller = through_proxy(add_keys), Client()
    query_id = caller.start(ENDLESS)
    wait_until(lambda: query_id in Client().live_queries())
    for words, arguments, expected in [
        ("ps", [], query_id),
        ("inspect", [query_id], "default"),
        ("kill", [query_id], "accepted: cancelled_before_commit"),
        ("status", [query_id], "cancelled_before_commit"),
        ("status", [], "uptime_ms"),
        ("tenant create", ["acme"], "acme"),
        ("tenant list", [], "acme"),
        ("tenant show", ["acme"], "acme"),
        ("tenant check", ["acme"], "ok"),
        ("token create", ["--tenant", "acme"], "mg"),
        ("token list", [], "acme"),
        ("migrate up", [migrations(), "--all"], "2 migrated"),
        ("sql", ["SELECT count(*) + 41 FROM t"], "41"),
        ("receipts", [], "committed"),
        ("reload", [], "reloaded"),
        ("drain", [], "drained"),
    ]:
        output = subprocess.check_output(["mgctl", *words.split(), url, *arguments], text=True)
        assert expected in output, (words, output)
        assert "\x1b" not in output, (words, output)


def held_count():
    listing = json.loads(subprocess.check_output(["mgctl", "ps", DATA, "--json"]))
    return sum(query["held_back"] for query in listing)


def idle_session_takes_no_share():
    """With all the cores, one query too many is held back. With half of them, more would be."""
    callers = [Client(tenant="busy") for _ in range(len(os.sched_getaffinity(0)) + 1)]
    for caller in callers:
        caller.start(ENDLESS, timeout_ms=100_000)
    wait_until(held_count)
    wait_until(lambda: all(held_count() <= 1 for _ in range(25)))


def start_without_memory():
    """Memory runs out at each of the first allocations, among which SQLite is set up."""
    folder = DATA.parent / "tape"
    trap = Tape(folder, recording=False).traps[Role.MGD]
    environment = {**os.environ, "MG_FAULTS": str(folder)}
    environment["ASAN_OPTIONS"] = environment.get("ASAN_OPTIONS", "") + ":detect_leaks=0"
    command = [BUILD / "tests/rigged/bin/mgd", DATA, "--listen", "127.0.0.1:0"]
    for nth in range(1, 31):
        trap.set(Call.MEMORY, nth, errno.ENOMEM, lasting=True)
        run = subprocess.run(command, env=environment, capture_output=True, timeout=30, check=False)
        assert (run.returncode, run.stderr) == (1, b"mgd: out of memory\n"), (nth, run)
