import os
import signal
from contextlib import closing
from pathlib import Path

from bench import crowd
from client import ENDLESS, Client, wait_until

TOKEN = os.environ["ADMIN_TOKEN"]


def new_crowd():
    return closing(crowd.Crowd(int(os.environ["URL"].rpartition(":")[2])))


def open_descriptors():
    return len(list(Path(f"/proc/{os.environ['MGD_PID']}/fd").iterdir()))


def check_control():
    """Another tenant's query starts, shows and is cancelled, all on new connections."""
    caller, watcher = Client(tenant="quiet"), Client(tenant="quiet")
    query_id = caller.start(ENDLESS)
    watcher.wait_for_state(query_id, "executing")
    assert watcher.cancel(query_id)["cancel_outcome"] == "accepted"
    assert caller.receive().json["error"]["code"] == "QUERY_CANCELLED"


def check_recovery():
    client = Client()
    wait_until(lambda: not client.live_queries() and open_descriptors() < 150)
    assert client.scalar("SELECT 7") == 7


def stalled():
    """10,000, unless the descriptor limit is too low for mgd to hold so many."""
    each = min(10_002, crowd.descriptors() * 33 // 64) // 3
    with new_crowd() as connections:
        for sent in crowd.stalls(TOKEN).values():
            connections.join(each, sent)
        wait_until(lambda: open_descriptors() > 3 * each)
        connections.send(b" ")
        check_control()
    check_recovery()


def more_than_fit():
    with new_crowd() as connections:
        for sent in crowd.stalls(TOKEN).values():
            connections.join(400, sent)
            check_control()
        assert set(connections.await_answers(900)) == {0}
    check_recovery()


def slow_but_whole():
    whole = crowd.request(TOKEN, "SELECT 1")
    with new_crowd() as connections:
        connections.join(20, b"")
        for at in range(len(whole)):
            connections.send(whole[at : at + 1])
        assert connections.await_answers(20) == {200: 20}


def half_closed():
    with new_crowd() as connections:
        for sent in (*crowd.stalls(TOKEN).values(), crowd.request(TOKEN)):
            connections.join(250, sent)
        connections.half_close()
        assert 200 not in connections.await_answers(1000)
        check_control()
        check_recovery()


def half_closed_unseen():
    with new_crowd() as connections:
        os.kill(int(os.environ["MGD_PID"]), signal.SIGSTOP)
        try:
            for sent in crowd.stalls(TOKEN).values():
                connections.join(100, sent)
            connections.half_close()
        finally:
            os.kill(int(os.environ["MGD_PID"]), signal.SIGCONT)
        check_control()
        check_recovery()


def overload(count, admitted):
    count, admitted = int(count), int(admitted)
    with new_crowd() as connections:
        connections.join(count, crowd.request(TOKEN))
        assert connections.await_answers(count - admitted) == {503: count - admitted}
        assert len(Client().live_queries()) == admitted
        check_control()
    check_recovery()


def queue_larger_than_connections():
    with new_crowd() as connections:
        connections.join(600, crowd.request(TOKEN))
        assert 503 in connections.await_answers(600 - 288 * 3 // 4)
        check_control()
    check_recovery()
