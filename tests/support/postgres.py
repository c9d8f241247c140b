"""A PostgreSQL server of its own, on loopback or on a host of `hosts`."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

PASSWORD = "p@ss/word"


def programs():
    """Their folder, if there is one."""
    found = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), shutil.which("initdb")]
    return next((Path(each).resolve().parent for each in found if each), None)


@contextmanager
def postgres_server(host=None):
    """Gives the URL, less a database's name. On one of `hosts`, it serves that one's network."""
    address = host.address if host else "127.0.0.1"
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="aoi-postgres-") as folder, socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        probe.close()
        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)

        def run(name, *arguments):
            command = ["env", "-C", folder, programs() / name, "-D", "data", *arguments]
            command = ["runuser", "-u", user, "--", *command] if user else command
            command = host.command(*command) if host else command
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "aoi", "--pwfile=password", "-A", "md5", "-E", "UTF8", "--no-sync")
        Path(folder, "data/pg_hba.conf").write_text("host all all samenet md5")
        run("pg_ctl", "-l", "log", "-o", f"-p {port} -h {address} -k ''", "start")
        try:
            yield f"postgresql://aoi:p%40ss%2Fword@{address}:{port}/"
        finally:
            run("pg_ctl", "-m", "immediate", "stop")
