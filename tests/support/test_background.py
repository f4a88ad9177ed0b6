from functools import partial

import pytest

from rclab_hw.errors import RclabError
from rclab_hw.support.background import BackgroundJob
from rclab_hw.support.wording import format_as_flag

# The result's module exists only in the child process.
JOB_MODULE = """
import sys, types

def run_job(module_name, progress):
    module = sys.modules[module_name] = types.ModuleType(module_name)
    module.Result = type("Result", (), {"__module__": module_name})
    return module.Result()
"""


def test_result_that_cannot_be_unpickled_fails_the_job(tmp_path, monkeypatch):
    (tmp_path / "unpicklable_job.py").write_text(JOB_MODULE)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    from unpicklable_job import run_job

    job = BackgroundJob(partial(run_job, "child_only_module"), format_as_flag)
    with pytest.raises(RclabError, match="No module named 'child_only_module'"):
        job.result.result(timeout=60)
