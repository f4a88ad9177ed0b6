"""Servers on loopback that the tests start and stop: MariaDB, a Dask scheduler and workers."""

import getpass
import os
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack, closing
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import pymysql
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.sweep.support import PASSWORD, start_process, wait_until

_LOOPBACK_OPTIONS = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
CHROMIUM_FLAGS = [
    "--disable-gpu", "--disable-quic", "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]  # fmt: skip
expect.set_options(timeout=60_000)


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@pytest.fixture(scope="session")
def mariadb():
    """A function that creates an empty database, and returns its URL with the password."""
    search_path = os.pathsep.join([*os.get_exec_path(), "/usr/sbin"])
    install, server = (
        shutil.which(n, path=search_path) for n in ("mariadb-install-db", "mariadbd")
    )
    assert server, "These tests need MariaDB: apt install mariadb-server"
    with TemporaryDirectory() as directory:  # A Unix socket's path must be short.
        common_options = [
            "--no-defaults",
            f"--datadir={directory}/data",
            f"--user={getpass.getuser()}",
        ]
        common_options += ["--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=0"]
        subprocess.run(
            [
                install,
                *common_options,
                "--auth-root-authentication-method=normal",
                "--skip-test-db",
            ],
            check=True,
            capture_output=True,
        )
        port, database_numbers = find_free_port(), count()
        listen_options = [
            "--bind-address=127.0.0.1",
            f"--port={port}",
            f"--socket={directory}/socket",
        ]

        def execute_as_root(*statements):
            with closing(pymysql.connect(unix_socket=f"{directory}/socket", user="root")) as root:
                for statement in statements:
                    root.cursor().execute(statement)

        def create_database():
            name = f"sweep{next(database_numbers)}"
            execute_as_root(f"CREATE DATABASE {name}", f"GRANT ALL ON {name}.* TO lab")
            return f"mysql://lab:{PASSWORD}@127.0.0.1:{port}/{name}"

        with start_process([server, *common_options, *listen_options, "--skip-name-resolve"]):
            wait_until(Path(directory, "socket").exists)
            execute_as_root(f"CREATE USER lab IDENTIFIED BY '{PASSWORD}'")
            yield create_database


@pytest.fixture(params=["sqlite", "mariadb"])
def database_url(request):
    return request.getfixturevalue("mariadb")() if request.param == "mariadb" else None


class Cluster:
    """A scheduler and workers as separate processes, in a directory with no sweep files."""

    def __init__(self, stack, directory):
        self._stack, self._directory = stack, directory
        port = find_free_port()
        self.address = f"tcp://127.0.0.1:{port}"
        self.scheduler = self._start_dask("scheduler", "--port", port)

    def add_worker(self, name, *options, **environment):
        arguments = [self.address, "--name", name, "--nthreads", 1, "--no-nanny", *options]
        return self._start_dask("worker", *arguments, **environment)

    def _start_dask(self, command, *arguments, **environment):
        command_line = [
            sys.executable,
            "-m",
            "dask",
            command,
            *map(str, arguments),
            *_LOOPBACK_OPTIONS,
        ]
        environment = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(self._directory)} | environment
        return self._stack.enter_context(
            start_process(command_line, cwd=self._directory, env=environment)
        )


@pytest.fixture
def cluster(tmp_path_factory):
    with ExitStack() as stack:
        yield Cluster(stack, tmp_path_factory.mktemp("cluster"))


@pytest.fixture(scope="session")
def shared_scheduler(tmp_path_factory):
    """The address of a cluster with one worker, for tests that do not modify the cluster."""
    with ExitStack() as stack:
        cluster = Cluster(stack, tmp_path_factory.mktemp("cluster"))
        cluster.add_worker("shared")
        yield cluster.address


@pytest.fixture(scope="module")
def browser():
    assert shutil.which("chromium"), "These tests need chromium on PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS
        )


@pytest.fixture
def chromium(browser):
    """A function that opens a URL in a new tab. The tabs close when the test ends."""
    with ExitStack() as stack:

        def open_tab(url, width=1366, **options):
            tab = browser.new_page(viewport={"width": width, "height": 768}, **options)
            stack.enter_context(tab).goto(url)
            return tab

        yield open_tab
