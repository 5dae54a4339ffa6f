"""Runs scenarios.toml through one interface: runner.py embedded|remote|proxy DRIVER [ARGUMENT]...

Call it from a bats test. "embedded" needs no mgd to be running; the other two need the fixture's.

THE DRIVER is a program that reads commands from standard input, one a line, and answers each with
one flushed line, until its input ends. drivers/c.c is the model. A line is fields parted by tabs.
A command's first field is its verb; every other field is KEY=VALUE, and no value holds a tab or a
line break. A value of SQL is written null, int:DECIMAL, real:BITS (the double's 64 bits as 16 hex
digits), text:HEX or blob:HEX.

  open     target [tenant] [token] [user] [password] [default_timeout_ms]
           Opens a handle, creating a missing directory.
  session  Opens a session on it, to which later queries go.
  query    sql [action] [name] [param]... [param_name]... [query_id] [timeout_ms]
           [transport_timeout_ms] [max_rows] [max_bytes] [read_only] [idempotency_key] [format]
           [page_rows]
           Runs a query and waits for it. The action is script (run_script), create_view or
           replace_view. The n-th param_name names the n-th param. The format can be arrow. With
           page_rows, it fetches every page.
  start    The same fields, but it starts the query and answers kind=ok at once.
  cancel   Cancels that query. It may answer before the server does.
  wait     Waits for that query, and answers as "query" does.
  transaction  do...
           Runs the interface's own transaction on the session. Each do is SQL, whose failure leaves
           the block; or begin, for a nested block, whose failure is swallowed; or commit or
           rollback, which end the innermost block. It answers with the failure of the outer block,
           or else with committed=yes after its commit and committed=no after its rollback.
  close    Closes the session and the handle, if there are any. A started query may be running.

Every answer has kind: ok, or the error's name from mgc_kind_name(). A failure adds code and message
(with a space for each control character). The answer of a query, and any failure, adds committed
(yes, no or unknown), and if that is yes, committed_statements and epoch. A query that succeeded
adds replayed (0 or 1), and for Arrow body (HEX); else one column (its name) for each column, one
row (values parted by commas) for each row, and with page_rows, pages (how many there were).

The driver of mgctl is special: see coarse() below.

A SCENARIO has the fields of its query, with params as a list or a table, or those of its
transaction, with do as a list, and these:
  modes    where it runs; by default embedded and remote
  proxy    faults from proxy.py; it runs once with each, and in the proxy mode only
  at       how the statement starts that the proxy's fault strikes
  needs    what mgctl has no way to ask for or show; "session" also opens one
  open     fields for the open command
  before   queries to run first, each with the kind that it must end with if that is not ok;
           one that is "spoiled" gets the proxy's fault in place of the scenario's own query
  fault    a fault point to arm, as POINT.ACTION
  during   steps while the query runs: await executing|committed|fault, cancel, release, close;
           and while a transaction does: await fault, kill (cancel its statement), release
  blocked  another session has the write turn meanwhile
  after    queries and transactions to run afterwards, as with before. Before them, a write from
           outside must find the turn free
  tries    how often it may run until the client sends twice; after a slow status it cancels
  expect   fields of the answer, of which kind is ok and committed is no unless given, and:
           message (a part of it), magic (how the body starts), sent (POST /sql requests that the
           proxy saw), stored (how many times {insert} is in the file; 0 unless given)
Values are written as on the wire, but with real:NUMBER, text:TEXT, and bytes:HEX for text that is
not UTF-8. Words in braces are replaced: see Run.words.
"""

import http.client
import json
import os
import socket
import struct
import subprocess
import sys
import tomllib
from contextlib import closing, contextmanager, nullcontext, suppress
from pathlib import Path

from client import ENDLESS, file_rows, new_id, wait_until
from daemon import Fault
from proxy import SECRET, Proxy, deaf_socket

OWN_KEYS = set(
    "modes proxy at needs open before fault during blocked after tries expect kind spoiled".split()
)
DELAY_TIMEOUT_MS = 1000
TURN_TIMEOUT_MS = 5000  # well under idle_transaction_timeout


def encode(value):
    kind, _, text = value.partition(":")
    if kind == "real":
        return "real:" + struct.pack(">d", float(text)).hex()
    if kind == "text":
        return "text:" + text.encode().hex()
    return "text:" + text if kind == "bytes" else value


def verb_of(query):
    return "transaction" if "do" in query else "query"


def as_fields(query):
    if "do" in query:
        return [("do", word) for word in query["do"]]
    params = query.get("params", [])
    fields = [(k, v) for k, v in query.items() if k not in OWN_KEYS and k != "params"]
    if isinstance(params, dict):
        fields += [("param_name", name) for name in params]
        params = params.values()
    return fields + [("param", encode(value)) for value in params]


class Driver:
    def __init__(self, command):
        self.is_mgctl = Path(command[-1]).name == "mgctl.py"
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8"
        )

    def send(self, verb, fields=()):
        print(verb, *(f"{k}={v}" for k, v in fields), sep="\t", file=self.process.stdin, flush=True)

    def ask(self, verb, fields=()):
        self.send(verb, fields)
        return self.receive(verb)

    def receive(self, verb):
        line = self.process.stdout.readline()
        if not line:
            raise RuntimeError(f"the driver ended during {verb}")
        answer = {"columns": [], "rows": []}
        for key, value in (field.split("=", 1) for field in line.rstrip("\n").split("\t")):
            if key in ("column", "row"):
                answer[key + "s"].append(value.split(",") if key == "row" else value)
            else:
                answer[key] = value
        return answer

    def must(self, verb, fields=(), kind="ok"):
        answer = self.ask(verb, fields)
        assert answer.get("kind") == kind or answer.get("exit") == "0", f"{verb}: {answer}"

    def close(self):
        self.process.stdin.close()
        assert self.process.wait(30) == 0, "the driver failed"


def admin(method, path, body=None, session=None):
    """A call on the data directory's socket."""
    with closing(http.client.HTTPConnection("localhost", timeout=30)) as connection:
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.connect(f"{os.environ['DATA']}/mgd.sock")
        headers = {"X-Session-ID": session} if session else {}
        connection.request(method, path, body, {"Content-Type": "application/json", **headers})
        return json.loads(connection.getresponse().read() or "null")


def admin_sql(sql, session=None):
    answer = admin("POST", "/sql", json.dumps({"sql": sql, "timeout_ms": TURN_TIMEOUT_MS}), session)
    assert "error" not in answer, f"{sql}: {answer}"


def kill_the_running_query():
    (query,) = wait_until(lambda: admin("GET", "/queries"))
    admin("POST", f"/queries/{query['query_id']}/cancel")


@contextmanager
def turn_taken():
    session = admin("POST", "/sessions")["session_id"]
    try:
        admin_sql("BEGIN", session)
        yield
    finally:
        admin("DELETE", f"/sessions/{session}")


def coarse(expected):
    """mgctl tells its kind and its receipt by its exit code, so its driver answers with exit."""
    kind, committed = expected["kind"], expected["committed"]
    if kind == "ok":
        code = 0
    elif committed != "no":
        code = 4 if committed == "yes" else 3
    else:
        codes = {"usage": 2, "timeout": 124, "cancelled": 130}
        code = [codes.get(k, 1) for k in kind] if isinstance(kind, list) else codes.get(kind, 1)
    hidden = ("kind", "code", "committed", "committed_statements")
    return {"exit": code, **{k: v for k, v in expected.items() if k not in hidden}}


class Run:
    """One scenario, in one mode, with at most one fault of the proxy."""

    def __init__(self, driver, place, scenario, spoiler):
        self.driver, self.place, self.spoiler = driver, place, spoiler
        self.id, self.mark, self.fault = new_id(), new_id(), None
        self.words = {
            "id": self.id,
            "mark": self.mark,
            "insert": f"INSERT INTO t VALUES ('{self.mark}')",
            "other": "INSERT INTO t VALUES ('other')",
            "endless": ENDLESS,
            "secret": SECRET,
            "host": place.host,
            "deaf": f"127.0.0.1:{place.deaf.getsockname()[1]}",
        }
        self.scenario = self.filled(scenario)

    def filled(self, value):
        if isinstance(value, dict):
            return {key: self.filled(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.filled(item) for item in value]
        return value.format_map(self.words) if isinstance(value, str) else value

    def has_reached(self, point):
        with suppress(ConnectionError, FileNotFoundError):  # a private mgd may be starting
            status = admin("GET", f"/queries/{self.id}")
            return status["committed"] if point == "committed" else status.get("state") == point
        return False

    def step(self, step):
        if step == "await fault":
            self.fault.wait()
        elif step.startswith("await "):
            wait_until(lambda: self.has_reached(step.removeprefix("await ")))
        elif step == "release":
            self.fault.release()
        elif step == "kill":
            kill_the_running_query()
        else:
            self.driver.must(step)

    def query(self):
        scenario = self.scenario
        # Some scenarios leave the id to the library, which can then tell a copy of its request.
        query = scenario if self.spoiler == "send_twice" else {"query_id": self.id, **scenario}
        if self.spoiler == "delay_reply":
            query = {**query, "transport_timeout_ms": DELAY_TIMEOUT_MS}
        if "fault" in scenario:
            self.fault = Fault(*scenario["fault"].split("."))
        if "do" in scenario or "during" not in scenario:
            self.driver.send(verb_of(query), as_fields(query))
            for step in scenario.get("during", []):
                self.step(step)
            return self.driver.receive(verb_of(query))
        self.driver.must("start", as_fields(query))
        for step in scenario["during"]:
            self.step(step)
        return self.driver.ask("wait")

    def perform(self):
        scenario, proxy, at = self.scenario, self.place.proxy, self.scenario.get("at", "")
        if proxy:
            proxy.arm("forward" if "before" in scenario else self.spoiler, at)
        answer = self.driver.ask("open", self.place.open_fields(scenario.get("open", {})))
        if answer["kind"] != "ok":
            return answer
        if scenario.get("needs") == "session":
            self.driver.must("session")
        for query in scenario.get("before", []):
            if query.get("spoiled"):
                proxy.arm(self.spoiler)
            self.driver.must(verb_of(query), as_fields(query), query.get("kind", "ok"))
            if proxy:
                spoiled = any(one.get("spoiled") for one in scenario["before"])
                proxy.arm("forward" if spoiled else self.spoiler, at)
        with turn_taken() if scenario.get("blocked") else nullcontext():
            answer = self.query()
        if proxy:
            answer["sent"] = proxy.sent
            proxy.deliver_held()
            assert not proxy.broken, "the proxy could not apply its fault"
            proxy.arm("forward")
        if "after" in scenario:
            admin_sql("BEGIN; COMMIT")
        for query in scenario.get("after", []):
            self.driver.must(verb_of(query), as_fields(query), query.get("kind", "ok"))
        return answer

    def answer(self):
        try:
            answer = self.perform()
        finally:
            for leftover in Path(os.environ["MG_FAULTS"]).iterdir():
                leftover.unlink()
            self.driver.must("close")
        answer["stored"] = file_rows(f"SELECT count(*) FROM t WHERE v = '{self.mark}'")[0][0]
        answer["magic"] = bytes.fromhex(answer.get("body", "")[:12]).decode("latin-1")
        return answer

    def check(self, answer):
        expected = {"kind": "ok", "committed": "no", "stored": 0, **self.scenario["expect"]}
        assert expected["committed"] != "no" or answer["stored"] == 0, f"it was stored: {answer}"
        assert SECRET not in answer.get("message", ""), f"the message leaks: {answer}"
        assert expected.pop("message", "") in answer.get("message", ""), f"message: {answer}"
        if answer.get("committed") == "yes" and (answer["kind"], "do" in self.scenario) != (
            "ok",
            True,
        ):
            assert int(answer["epoch"]) > 0, f"epoch: {answer}"
        for key, value in (coarse(expected) if self.driver.is_mgctl else expected).items():
            if key in ("rows", "columns"):
                value = [[encode(v) for v in row] for row in value] if key == "rows" else value
                same = answer[key] == value
            else:
                same = str(answer.get(key)) in map(str, value if type(value) is list else [value])
            assert same, f"expected {key} {value}, got {answer}"


class Place:
    """Where the scenarios of a mode run."""

    def __init__(self, mode):
        self.deaf = deaf_socket()
        self.host = os.environ.get("URL", "").removeprefix("http://")
        self.proxy = Proxy(self.host) if mode == "proxy" else None
        if mode == "embedded":
            self.target, self.credential = os.environ["DATA"], {}
        else:
            self.target = f"http://{self.proxy.host if self.proxy else self.host}"
            self.credential = {"token": os.environ["ADMIN_TOKEN"]}

    def open_fields(self, given):
        return {
            "target": self.target,
            **({} if "user" in given else self.credential),
            **given,
        }.items()


def spoilers(scenario, mode):
    if mode == "proxy" or "proxy" in scenario:
        return scenario.get("proxy", []) if mode == "proxy" else []
    return [None] if mode in scenario.get("modes", [mode]) else []


def run_scenario(driver, place, scenario, spoiler):
    for left in reversed(range(scenario.get("tries", 1))):
        run = Run(driver, place, scenario, spoiler)
        answer = run.answer()
        if not (left and answer["sent"] == 1 and answer["stored"] <= 1):
            break
    run.check(answer)


def main(mode, *command):
    table = tomllib.loads(Path(__file__).with_name("scenarios.toml").read_text("utf-8"))
    driver, place, passed, failed = Driver(command), Place(mode), 0, 0
    driver.must("open", place.open_fields({}))
    driver.must("query", [("sql", "CREATE TABLE t (v NOT NULL)")])
    driver.must("close")
    if mode == "remote":
        user = {**table["basic-credentials"]["open"], "tenant": "default", "role": "write"}
        made = admin("POST", "/admin/users", json.dumps({"name": user.pop("user"), **user}))
        assert "error" not in made, made
    for name, scenario in table.items():
        if driver.is_mgctl and ("needs" in scenario or (mode, name) in MGCTL_CANNOT):
            continue
        for spoiler in spoilers(scenario, mode):
            try:
                run_scenario(driver, place, scenario, spoiler)
                passed += 1
            except AssertionError as failure:
                print(f"FAILED {name} {spoiler or ''}: {failure}", flush=True)
                failed += 1
    driver.close()
    print(f"{passed} scenarios passed, {failed} failed")
    return failed > 0 or passed == 0


# Each mgctl has a private mgd of its own, and an id that committed nothing is forgotten with it.
MGCTL_CANNOT = {("embedded", "an-id-is-used-once")}

if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
