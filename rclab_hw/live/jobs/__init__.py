"""The long-running jobs of the workbench. Each is an options model with a `run` method."""

from pydantic.fields import FieldInfo

from rclab_hw.live.jobs.base import Job, JobContext
from rclab_hw.live.jobs.hardware import BuildJob, CalibrateJob, DoctorJob, FlashJob, OscillatorsJob
from rclab_hw.live.jobs.modelling import AnalysisJob, ExportJob, FreeRunJob, SearchJob
from rclab_hw.support.wording import OptionFormatter

__all__ = ["FIELDS", "JOBS", "Job", "JobContext", "format_job_option"]

JOBS: dict[str, type[Job]] = {
    "Doctor": DoctorJob,
    "Build": BuildJob,
    "Flash": FlashJob,
    "Oscillators": OscillatorsJob,
    "Calibrate": CalibrateJob,
    "Search": SearchJob,
    "Analyse": AnalysisJob,
    "Free run": FreeRunJob,
    "Export Verilog": ExportJob,
}
FIELDS: dict[str, FieldInfo] = {
    name: field for job in JOBS.values() for name, field in job.model_fields.items()
}
"""The options of all jobs. Options with the same name share one control in the GUI."""


def format_job_option(fallback: OptionFormatter, name: str, value: object) -> str:
    """Return the title of the job option `name`, or `fallback(name, value)` for any other."""
    return f'"{FIELDS[name].title}"' if name in FIELDS else fallback(name, value)
