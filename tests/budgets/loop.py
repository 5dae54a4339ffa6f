import os
import signal

from client import ENDLESS, Client, new_id, wait_until
from daemon import Fault

admin = Client()
MGD = int(os.environ["MGD_PID"])
PADDING = " " * 600_000


def connected(tenant):
    client = Client(tenant=tenant)
    client.status(new_id())
    return client


def overtaking():
    """All arrive in one moment, the lists first. Each list shows what was served before it."""
    flood = [connected("busy") for _ in range(400)]
    runner, canceller, neighbour = connected("busy"), connected("busy"), connected("quiet")
    doomed = runner.start(ENDLESS)
    wait_until(lambda: doomed in admin.live_queries())
    os.kill(MGD, signal.SIGSTOP)
    try:
        for client in flood:
            client.prefix = ""  # so that it lists both tenants
            client.send("GET", "/queries")
        canceller.prefix = ""
        canceller.send("POST", f"/queries/{doomed}/cancel")
        theirs = neighbour.start(ENDLESS)
    finally:
        os.kill(MGD, signal.SIGCONT)
    lists = [{query["query_id"] for query in client.receive().json} for client in flood]
    assert sum(doomed in seen for seen in lists) < 200
    assert sum(theirs not in seen for seen in lists) < 200


def cpu_ms(tenant):
    return admin.call("GET", f"/admin/tenants/{tenant}").json["usage"]["cpu_ms"]


def charged():
    client, before = Client(tenant="busy"), cpu_ms("quiet")
    for _ in range(50):
        assert client.call("POST", "/sql", b"[" + b"{}," * 5000 + b"1]").status == 422
    on_loop = cpu_ms("busy")
    assert on_loop >= 5
    assert client.call("POST", "/sql", b"[" + b"1," * 1_000_000 + b"1]").status == 422
    assert cpu_ms("busy") >= on_loop + 20
    assert cpu_ms("quiet") == before


def parser():
    def send(**options):
        client = Client(tenant="busy")
        return client, client.start("CREATE TABLE t(n)" + PADDING, **options)

    held = Fault("before-parse", "hold")
    parsing = send(timeout_ms=300)
    held.wait()
    waiting = send(timeout=0.1)
    patient, _ = send()
    assert Client(tenant="quiet").scalar("SELECT 1" + PADDING) == 1
    assert Client(tenant="busy").scalar("SELECT length(?)", params=["x" * 20_000]) == 20_000
    for client, query_id in waiting, parsing:
        answer = client.receive().json
        assert (answer["error"]["code"], answer["query_id"]) == ("DEADLINE_EXCEEDED", query_id)
        assert client.status(query_id)["committed"] is False
    held.release()
    assert patient.receive().status == 200
