from client import ENDLESS, Client, file_rows, new_id, wait_until

control = Client()
callers = []


def start(tenant):
    """An endless query, registered before this returns."""
    callers.append(Client(tenant=tenant))
    query_id = callers[-1].start(ENDLESS, timeout_ms=100_000)
    wait_until(lambda: query_id in control.live_queries())
    return query_id


def running():
    return {key for key, query in control.live_queries().items() if query["state"] == "executing"}


def full_queue():
    """A tenant gets half of the server's slots and of its queue."""
    first = start("busy")
    wait_until(lambda: running() == {first})
    queued = [start("busy"), start("busy")]
    busy, refused = Client(tenant="busy"), new_id()
    answer = busy.sql("CREATE TABLE t(n)", query_id=refused)
    assert (answer.status, answer.json["error"]["code"]) == (503, "QUERY_REGISTRY_FULL"), answer
    assert busy.status(refused)["status"] == "unknown"
    assert Client(tenant="quiet").scalar("SELECT 1") == 1

    for query_id in *queued, first:
        assert busy.cancel(query_id)["cancel_outcome"] == "accepted"
    busy.rows("CREATE TABLE t(n)", query_id=refused)
    assert file_rows("SELECT count(*) FROM t", "busy") == [(0,)]


def assured_sessions():
    for tenant, allowed in ("busy", 384), ("quiet", 3):
        client = Client(tenant=tenant)
        statuses = [client.call("POST", "/sessions").status for _ in range(allowed + 1)]
        assert statuses == [200] * allowed + [503], tenant
