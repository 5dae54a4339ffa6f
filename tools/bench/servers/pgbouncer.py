"""PgBouncer in transaction mode, before every database of one PostgreSQL."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .postgres import Postgres, as_unprivileged, free_port
from .process import serving

CLIENTS = 5000


@contextmanager
def serve(program: Path, directory: Path, pg: Postgres, backends: int) -> Iterator[dict[str, str]]:
    """Gives the environment in which libpq reaches it.

    Once it has that many connections to PostgreSQL, it closes an idle one for each that it opens.
    """
    port, user = free_port(), pg.environment["PGUSER"]
    (directory / "users").write_text(f'"{user}" "{pg.environment["PGPASSWORD"]}"\n')
    (directory / "pgbouncer.ini").write_text(f"""[databases]
* = host=127.0.0.1 port={pg.port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = plain
auth_file = users
pool_mode = transaction
max_client_conn = {CLIENTS}
max_user_connections = {backends}
server_tls_sslmode = disable
log_connections = 0
log_disconnections = 0
""")
    options = as_unprivileged(directory)
    if os.geteuid() == 0:
        program = Path(shutil.copy(program, directory))
    with serving([program, "pgbouncer.ini"], directory / "log", "process up", **options):
        yield {**pg.environment, "PGPORT": str(port)}
