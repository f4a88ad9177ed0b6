"""Kills a command with SIGKILL at seeded moments, and prints the resulting file states, as JSON.

Usage: killed_commands.py export|build DIRECTORY KILL_COUNT

It imports rclab once and forks for each kill. The moments are counted in audit events (each open,
rename, link and so on), so they are reproducible, and can hit a commit that lasts 1 ms.
"""

import json
import os
import random
import shutil
import signal
import sys
from functools import partial
from itertools import count
from pathlib import Path

import rclab_hw
from rclab_hw.boards.ecp5.flow import OpenTools
from rclab_hw.tasks.benchmarks import mackey_glass

EVENTS = {"open", "os.rename", "os.link", "os.mkdir", "os.remove", "os.rmdir", "ctypes.dlsym"}
USER_FILES = {"notes.txt": b"mine", "rtl/wrapper.v": b"// mine", "data/raw/a.csv": b"1,2"}


def read_files(directory):
    """The content of every file that is not in a hidden directory, by relative path."""
    paths = (path.relative_to(directory) for path in directory.rglob("*") if path.is_file())
    return {
        path.as_posix(): (directory / path).read_bytes()
        for path in paths
        if not any(part.startswith(".") for part in path.parts[:-1])
    }


def write_files(directory, contents):
    for name, content in contents.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)


def fork_command(command, kill_index=None):
    """Run `command` in a child. Return its event count, or None if it was killed."""
    read_end, write_end = os.pipe()
    if not (pid := os.fork()):
        counter = count()

        def count_event(event, arguments):
            if event in EVENTS and next(counter) == kill_index:
                os.kill(os.getpid(), signal.SIGKILL)

        sys.addaudithook(count_event)
        command()
        os.write(write_end, str(next(counter)).encode())
        os._exit(0)
    os.close(write_end)
    exit_code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    with os.fdopen(read_end) as pipe:
        assert exit_code in (0, -signal.SIGKILL)
        return None if exit_code else int(pipe.read())


def compile_stub(self, design, settings, directory, progress):
    for name in ("synthesis.log", *self.output_files):
        (directory / name).write_text(f"{name} of {design.identity.design_hash.hex()}")
    return {"bitstream": str(directory / self.output_files[0])}


def make_command(name, seed, root):
    design = rclab_hw.design("ring", nodes=3 + seed, seed=seed)
    if name == "build":
        return partial(rclab_hw.build, design, board="ulx3s-85f", force=True)
    stimulus = rclab_hw.load_stimulus(design, (1 + seed) * mackey_glass(400))
    with rclab_hw.connect("mock://", design) as device:
        rclab_hw.acquire(device, stimulus, root / f"run{seed}.h5")
    return partial(rclab_hw.export, rclab_hw.train(root / f"run{seed}.h5"), force=True)


def main(name, root, kill_count):
    OpenTools.compile = compile_stub
    output = root / "parent/output"
    commands = [partial(make_command(name, seed, root), output) for seed in (0, 1)]
    write_files(output, USER_FILES)
    commands[0]()
    old = read_files(output)
    event_count = fork_command(commands[1])
    new = read_files(output)
    assert old != new and USER_FILES.items() <= new.items()

    outcomes = []
    for kill_index in random.Random(0).sample(range(event_count), kill_count):
        shutil.rmtree(output.parent)
        write_files(output, old)
        assert fork_command(commands[1], kill_index) is None
        actual = read_files(output)
        outcomes.append("old" if actual == old else "new" if actual == new else "corrupt")
        commands[1]()
        if read_files(output) != new or any(output.parent.rglob(".*")):
            outcomes[-1] += ", and not cleaned up"
    print(json.dumps(outcomes))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]))
