"""Looks at a tenant's live database and at its history, each without mgd."""

import hashlib
import json
import os
import subprocess
from pathlib import Path

from client import new_id, open_file


def data():
    return Path(os.environ["DATA"])


def scratch(name):
    return Path(os.environ["BATS_TEST_TMPDIR"], name)


def digest(image):
    return hashlib.sha256(image).hexdigest()


def image(tenant="default"):
    """Every page, as plain SQLite sees it now."""
    with open_file(tenant) as db:
        return db.serialize()


def commit(client, sql):
    """Returns the commit's epoch."""
    query_id = new_id()
    client.rows(sql, query_id=query_id)
    return int(client.status(query_id)["last_commit_epoch_text"])


def mgctl(*arguments):
    subprocess.run(["mgctl", *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)


class History:
    def __init__(self, tenant="default"):
        label = json.loads((data() / "tenants" / tenant / "tenant.json").read_text())
        self.folder = data() / "archive" / label["id"]
        self.command = [f"{os.environ['BUILD']}/tests/history", self.folder.parent, label["id"]]

    def run(self, *arguments):
        command = [*self.command, *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    def files(self, kind):
        return sorted(self.folder.glob(f"*.{kind}"))

    def reach(self):
        """Checks every file too."""
        done = self.run()
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def at(self, epoch):
        done = self.run(epoch, scratch("rebuilt"))
        assert done.returncode == 0, (epoch, done.stderr)
        return scratch("rebuilt").read_bytes()

    def refusal(self, epoch):
        done = self.run(epoch, scratch("rebuilt"))
        assert done.returncode == 1, done
        return done.stderr
