"""The jobs that bring up a board: doctor, build, flash and calibration."""

from pathlib import Path
from typing import Annotated
from urllib.parse import quote

from pydantic import Field

from rclab_hw import boards
from rclab_hw.errors import UsageError
from rclab_hw.live.jobs.base import Choices, Force, Job, JobContext, UseDevice
from rclab_hw.live.state import JobResult
from rclab_hw.reservoirs.routed import ROUTED_FILE
from rclab_hw.support.files import validate_output_path
from rclab_hw.support.progress import Progress

BoardName = Annotated[
    str, Field(title="Board", description="The FPGA board"), Choices(lambda: list(boards.BOARDS))
]
ProjectDirectory = Annotated[Path, Field(title="Project", description="The build directory")]


class DoctorJob(Job):
    description = "Check the tools, the cables and the board."

    board: BoardName = boards.DEFAULT_BOARD
    device: UseDevice = False

    @property
    def requires_device(self) -> bool:
        return self.device

    def run(self, context: JobContext, progress: Progress) -> JobResult:
        from rclab_hw.bring_up.doctor import diagnose

        progress("Checking", 0, 0)
        diagnosis = diagnose(context.url if self.device else None, self.board)
        lines = [
            (f"{finding.status:<9}{finding.subject}", finding.text)
            for finding in diagnosis.findings
        ]
        return JobResult({"healthy": diagnosis.healthy}, lines)


class BuildJob(Job):
    description = "Compile the design for a board. This takes minutes."

    board: BoardName = boards.DEFAULT_BOARD
    link: Annotated[str, Choices(lambda: ("async", "sync", "uart"))] = Field(
        default="async", title="Link", description="The FT232H interface mode"
    )
    project: ProjectDirectory = Path("build")
    force: Force = False

    def run(self, context: JobContext, progress: Progress) -> JobResult:
        report = boards.build(
            context.design,
            self.project,
            board=self.board,
            link=self.link,
            force=self.force,
            progress=progress,
        )
        if not (self.project / ROUTED_FILE).exists():
            return JobResult(report)
        url = f"mock://?build={quote(self.project.as_posix())}"
        return JobResult(report, design=context.design, url=url)


class FlashJob(Job):
    description = "Load a build into its board. Then connect in the Device panel."

    project: ProjectDirectory = Path("build")

    @property
    def requires_device(self) -> bool:
        return True

    def run(self, context: JobContext, progress: Progress) -> JobResult:
        progress("Flashing", 0, 0)
        return JobResult(boards.flash(self.project))


class OscillatorsJob(Job):
    description = "Generate the calibration design. Then build and flash it."

    nodes: int = Field(default=768, title="Nodes", description="The number of oscillators")

    def run(self, context: JobContext, progress: Progress) -> JobResult:
        from rclab_hw.bring_up.calibration import create_calibration_design

        design = create_calibration_design(self.nodes)
        return JobResult(design.summary(), design=design)


class CalibrateJob(Job):
    description = "Measure the delays of the board at the URL, for use with mock://."

    calibration_path: Path = Field(
        default=Path("calibration.json"), title="Save to", description="The measured delays"
    )
    force: Force = False

    @property
    def requires_device(self) -> bool:
        return True

    def run(self, context: JobContext, progress: Progress) -> JobResult:
        from rclab_hw.bring_up.calibration import calibrate, create_calibration_design

        node_count = context.design.identity.nodes
        if context.design != create_calibration_design(node_count):
            raise UsageError(
                "The current design is not the calibration design. "
                "Run Oscillators, Build and Flash first."
            )
        validate_output_path(self.calibration_path, self.force)
        progress("Measuring", 0, 0)
        calibration = calibrate(context.url, nodes=node_count)
        calibration.physics.save(self.calibration_path, force=self.force)
        url = f"mock://?calibration={quote(self.calibration_path.as_posix())}"
        return JobResult(calibration.report(), url=url)
