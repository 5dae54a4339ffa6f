"""Runs the code that docs/retries.md offers."""

import os
import re
from pathlib import Path

from client import ENDLESS, Client, file_rows, in_parallel, new_id, wait_until
from daemon import Fault


def cancels(client):
    metrics = client.call("GET", "/metrics").body
    return int(re.search(rb"^mudguard_sql_cancel_requests_total (\d+)", metrics, re.MULTILINE)[1])


def tells_the_truth():
    page = Path(os.environ["ROOT"], "docs/retries.md").read_text()
    recipe, server = {}, (os.environ["URL"], os.environ["ADMIN_TOKEN"])
    exec(re.search("```python\n(.*?)```", page, re.DOTALL)[1], recipe)
    run_sql = recipe["run_sql"]

    assert run_sql(*server, "CREATE TABLE t(n); SELECT 7", 30)["rows"] == [[7]]
    assert run_sql(*server, f"INSERT INTO t VALUES (1); {ENDLESS}", 0.3)["committed"] is False

    def release_once_the_caller_has_given_up():
        fault.wait()
        control = Client()
        before = cancels(control)
        wait_until(lambda: cancels(control) > before)
        fault.release()

    fault = Fault("in-fence", "hold")
    lost, _ = in_parallel(
        lambda: run_sql(*server, "INSERT INTO t VALUES (2)", 3),
        release_once_the_caller_has_given_up,
    )
    assert (lost["error"], lost["committed"]) == ("no reply", True), lost
    assert recipe["settle"](*server, new_id()) is False
    assert file_rows("SELECT n FROM t") == [(2,)]
