"""A write is interrupted at a named point. Its receipt must equal the data, and both must stay as
they are when every process is then killed and mgd restarts."""

import time

from client import Client, file_rows, new_id
from daemon import Daemon, Fault
from vocabulary import COMMIT_FIELDS

# Each point, and whether the commit in progress there has happened. None: it may go either way.
WORKER_POINTS = {
    "before-turn": False,
    "after-turn": False,
    "before-marker": False,
    "before-fence": False,
    "in-fence": False,
    "after-commit": True,
    "after-publish": True,
    "before-done": True,
}
MGD_POINTS = {
    "before-intent": False,
    "after-intent": False,
    "after-intent-sync": False,
    "after-grant": None,
    "before-outcome": True,
    "after-outcome": True,
}
KINDS = ["single", "script", "atomic", "keyed", "session"]


class Write:
    """Inserts rows that carry its own query id. A script meets a worker's fault in the second of
    its three statements."""

    def __init__(self, kind):
        self.kind, self.id, self.client = kind, new_id(), Client()
        self.client.rows("CREATE TABLE IF NOT EXISTS t(id)")
        self.size = 1 if kind in ("single", "keyed") else 3
        self.sql = f"INSERT INTO t VALUES ('{self.id}');" * self.size
        if kind == "session":
            self.client.open_session()
            self.client.rows("BEGIN;" + self.sql)
            self.sql = "COMMIT"
        self.options = {"atomic": kind == "atomic"}
        if kind == "keyed":
            self.options["idempotency_key"] = self.id

    def start(self):
        self.client.start(self.sql, query_id=self.id, **self.options)

    def run_into(self, point, action):
        if self.kind == "script" and point not in MGD_POINTS:
            first_commit = Fault("after-publish", "hold")
            self.start()
            first_commit.wait()
            fault = Fault(point, action)
            first_commit.release()
        else:
            if point.startswith("after-intent"):
                Fault("cover", "fail")  # so that its intent is synced
            fault = Fault(point, action)
            self.start()
        fault.wait()
        return fault

    def rows_expected(self, point, committed):
        if self.kind != "script" or point in MGD_POINTS or point == "before-done":
            return self.size if committed else 0
        return 2 if committed else 1

    def rows_present(self):
        query = f"SELECT count(*) FROM t WHERE id = '{self.id}'"
        ((count,),) = file_rows(query)
        assert Client().scalar(query) == count
        return count

    def check(self, receipt):
        """Returns the number of rows, which the receipt must account for exactly."""
        assert receipt["committed"] is not None, receipt
        reported = receipt["committed_statements"]
        if self.kind != "script":
            assert reported in (0, 1), receipt
            reported *= self.size
        assert self.rows_present() == reported, receipt
        return reported

    def check_after_crash(self, mgd, receipt):
        rows = self.check(receipt)
        mgd.crash()
        mgd.start()
        status = Client().status(self.id)
        if rows:
            assert commits(status) == commits(receipt), (status, receipt)
        else:
            assert not status["committed"] and status["status"] != "outcome_unknown", status
        assert self.rows_present() == rows, status
        if self.kind == "keyed":
            retry = Client().rows(self.sql, **self.options)
            assert retry["idempotency_replayed"] == bool(rows), retry
            assert (retry["original_query_id"] == self.id) == bool(rows), retry
            assert self.rows_present() == 1
        return rows


def commits(receipt):
    return {key: receipt[key] for key in COMMIT_FIELDS if "commit" in key}


def worker_points(kind):
    for point, committed in WORKER_POINTS.items():
        if kind != "session" or "turn" not in point:  # BEGIN took the turn.
            print(kind, point)
            yield point, committed


def kill_worker(kind):
    with Daemon() as mgd:
        for point, committed in worker_points(kind):
            write = Write(kind)
            write.run_into(point, "kill")
            receipt = write.client.receive().json
            rows = write.check_after_crash(mgd, receipt)
            assert rows == write.rows_expected(point, committed), receipt
            lost = "SESSION_LOST" if kind == "session" else "WORKER_CRASHED"
            assert receipt["error"]["code"] == ("COMMIT_OUTCOME" if rows == write.size else lost)


def check_recovery(mgd, write, point, committed):
    mgd.start()
    status = Client().status(write.id)
    if status["status"] == "unknown":
        # Not found: only for a request whose intent never reached the receipt file.
        assert point in ("before-intent", "before-turn") and write.rows_present() == 0, status
        return
    assert status["terminal_state"], status
    rows = write.check_after_crash(mgd, status)
    assert committed is None or rows == write.rows_expected(point, committed), status
    if rows < write.size:
        assert status["terminal_error"]["code"] == "SERVER_RESTARTED", status


def kill_mgd(kind):
    with Daemon() as mgd:
        for point, committed in worker_points(kind):
            write = Write(kind)
            fault = write.run_into(point, "hold")
            mgd.crash()
            fault.release()
            check_recovery(mgd, write, point, committed)
        for point, committed in MGD_POINTS.items():
            print(kind, point)
            write = Write(kind)
            write.run_into(point, "kill")
            mgd.await_death()
            check_recovery(mgd, write, point, committed)


def fail_commit():
    with Daemon() as mgd:
        for kind in KINDS:
            print(kind)
            write = Write(kind)
            write.run_into("commit", "fail")
            answer = write.client.receive()
            assert answer.status != 200, answer
            write.check_after_crash(mgd, answer.json)


def cancel_at_points():
    with Daemon():
        for kind in "single", "script", "session":
            for point, committed in worker_points(kind):
                too_late = committed or point == "in-fence"
                write = Write(kind)
                fault = write.run_into(point, "hold")
                cancel = Client().cancel(write.id)
                assert cancel["cancel_outcome"] == ("too_late" if too_late else "accepted"), cancel
                if too_late:
                    fault.release()
                answer = write.client.receive()
                if not too_late:
                    fault.release()
                rows = write.check(Client().status(write.id))
                assert rows == write.rows_expected(point, too_late), answer
                assert (answer.status == 200) == (rows == write.size), answer
                if kind == "session":
                    write.client.call("DELETE", "/sessions/" + write.client.headers["X-Session-ID"])


def sweep():
    """Each cancel comes later if the last one won, and sooner if it lost, so that most of them
    land at the edge of the fence."""
    with Daemon() as mgd:
        client, control, delay, committed = Client(), Client(), 0.001, set()
        client.rows("CREATE TABLE t(n)")
        for n in range(300):
            query_id = client.start(f"INSERT INTO t VALUES ({n})")
            time.sleep(delay)
            cancel = control.cancel(query_id)
            answer = client.receive()
            lost = cancel["cancel_outcome"] in ("too_late", "already_finished")
            assert answer.status == (200 if lost else 499), (cancel, answer)
            assert control.status(query_id)["committed"] == lost
            if lost:
                committed.add((n,))
            delay *= 0.8 if lost else 1.25
        assert committed, "no write ever won"
        assert set(file_rows("SELECT n FROM t")) == committed
        mgd.crash()
        mgd.start()
        assert set(file_rows("SELECT n FROM t")) == committed
