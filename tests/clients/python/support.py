import os
import sys
from contextlib import contextmanager
from types import SimpleNamespace

import mudguard


@contextmanager
def raises(kind, text=""):
    caught = SimpleNamespace()
    try:
        yield caught
    except kind as error:
        assert text in str(error), error
        caught.error = error
    else:
        raise AssertionError(f"no {kind.__name__} was raised")


@contextmanager
def on_return(name, act):
    """Calls act() once, just as this thread returns from that function of the extension."""

    def profile(_, event, function):
        if event == "c_return" and function.__name__ == name:
            sys.setprofile(None)
            act()

    sys.setprofile(profile)
    try:
        yield
    finally:
        missed = sys.getprofile()
        sys.setprofile(None)
        assert not missed, f"{name} was not called"


def run_tests(names):
    """Calls each function named test_*, with a handle on a tenant of its own."""
    tests = {name: test for name, test in names.items() if name.startswith("test_")}
    assert tests
    with mudguard.RemoteDatabase(os.environ["URL"], bearer_token=os.environ["ADMIN_TOKEN"]) as root:
        for name, test in tests.items():
            root.call("POST", "/admin/tenants", {"name": name})
            with root.tenant(name) as db:
                db.sql("CREATE TABLE t (n UNIQUE)")
                test(db)


def stored(db):
    return [n for (n,) in db.sql("SELECT n FROM t ORDER BY n")]
