import subprocess
import sys
import time
from contextlib import contextmanager
from threading import Thread

from rclab_hw import sweep
from rclab_hw.errors import DataError
from rclab_hw.sweep.page import open_page_server

PASSWORD = "hunter2-sesame"

SWEEP_TEMPLATE = """
name = "Small"
reservoir = "boolean"
device = "mock://"
{top}
[design]
nodes = 16
{design}
[data]
generator = "random-states"
inputs = 4

[record]
samples = 30
repeats = 2
{rest}
"""

HOOKS_SOURCE = '''
import os, time
from pathlib import Path

def log_call(run, *, directory, gate_from=10**9, fail=(), die=()):
    """Log each call. From seed `gate_from` on, block until the file `gate` exists."""
    seed = run.design.recipe.seed
    print("Analysing", seed, flush=True)
    with open(Path(directory, "calls"), "a") as calls:
        print(seed, os.getpid(), file=calls)
    while seed >= gate_from and not Path(directory, "gate").exists():
        time.sleep(0.02)
    if seed in die:
        os._exit(1)
    if seed in fail and not Path(directory, "fixed").exists():
        raise ValueError(f"<b>seed {seed}</b> is invalid")
    return {"ones": int(run.states[:].sum())}
'''


def write_sweep(directory, rest="[analyses.dynamics]", top="seeds = 3", design=""):
    (path := directory / "sweep.toml").write_text(
        SWEEP_TEMPLATE.format(top=top, design=design, rest=rest)
    )
    return path


def write_logged_sweep(directory, options="", top="seeds = 3"):
    (directory / "hooks.py").write_text(HOOKS_SOURCE)
    rest = f"[analyses.logged]\nfunction = 'hooks:log_call'\ndirectory = '{directory}'\n{options}"
    return write_sweep(directory, rest, top)


def read_calls(directory):
    """Return the (seed, process ID) of each call of `log_call`."""
    path = directory / "calls"
    lines = path.read_text().splitlines() if path.exists() else []
    return [tuple(map(int, line.split())) for line in lines]


def get_nonzero_counts(report):
    return {status: count for status, count in report["jobs"].items() if count}


def get_status_if_started(directory):
    try:
        return sweep.status(directory)
    except DataError:
        return None


def wait_until(condition, timeout_s=200):
    deadline_s = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline_s, f"The condition was still false after {timeout_s} s."
        time.sleep(0.05)
    return value


@contextmanager
def start_process(command, **options):
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL} | options
    with subprocess.Popen(command, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def start_sweep_command(*arguments):
    command = [sys.executable, "-m", "rclab_hw", "sweep", *map(str, arguments)]
    return start_process(command, stdout=subprocess.PIPE, stderr=None)


@contextmanager
def serve_page(output_directory, database_url=None):
    """Serve the status page from a thread, and yield its URL."""
    with open_page_server(output_directory, database_url=database_url) as server:
        (thread := Thread(target=server.serve_forever)).start()
        try:
            yield f"http://127.0.0.1:{server.port}/"
        finally:
            server.shutdown()
            thread.join()
