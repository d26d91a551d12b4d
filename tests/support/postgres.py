"""A real PostgreSQL on loopback. `database_env` runs a test on it and on SQLite."""

import itertools
import os
import pwd
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.programs import program

PASSWORD = "made-up-database-password"


class Postgres:
    def __init__(self, programs, folder, durable):
        self._programs, self._folder, self._durable, self._names = programs, folder, durable, itertools.count(1)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self._account = {}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            self._account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)
        (folder / "password").write_text(PASSWORD)
        self._run("initdb", "--no-sync", "--username=rg", "--pwfile=password", "--auth=scram-sha-256", "-E", "UTF8")

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k '' -c fsync={self._durable}"
        self._run("pg_ctl", "start", "--wait", "--log=log", f"--options={options}")

    def stop(self):
        """As a crash would: connections are cut, and the next start recovers from the log."""
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def new_database(self):
        import psycopg

        name, server = f"test{next(self._names)}", f"postgresql://rg:{PASSWORD}@127.0.0.1:{self.port}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"

    def _run(self, name, *arguments):
        command, env = [self._programs / name, *arguments], {"PGDATA": "data", "PATH": os.defpath}
        done = subprocess.run(command, cwd=self._folder, env=env, capture_output=True, text=True, **self._account)
        assert done.returncode == 0, done.stdout + done.stderr


@contextmanager
def running_postgres(durable=False):
    programs = Path(program("initdb")).resolve().parent
    with tempfile.TemporaryDirectory(prefix="postgres-") as folder:
        server = Postgres(programs, Path(folder), durable)
        server.start()
        try:
            yield server
        finally:
            server.stop()


@pytest.fixture(scope="session")
def postgres():
    with running_postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def database_env(request, tmp_path):
    if request.param == "sqlite":
        return {"RG_DATA": str(tmp_path / "data")}
    return {"POSTGRES_URL": request.getfixturevalue("postgres").new_database()}
