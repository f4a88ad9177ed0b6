"""The jobs that work on a design or a model: search, analysis, free run and export."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

from pydantic import Field

import rclab_hw
from rclab_hw.data.images import ImageData, load_images
from rclab_hw.data.options import ExampleOptions
from rclab_hw.errors import UsageError
from rclab_hw.live import overwrite_protection
from rclab_hw.live.display import resolve_data
from rclab_hw.live.jobs.base import Choices, Force, Job, JobContext, UseDevice
from rclab_hw.live.state import Data, JobResult
from rclab_hw.reservoirs.base import Design, ImageDesign, SeriesDesign
from rclab_hw.support.files import validate_output_path
from rclab_hw.support.progress import Progress
from rclab_hw.support.tables import write_csv
from rclab_hw.tasks.forecasting.free_run.prediction import FreeRunPrediction
from rclab_hw.tasks.forecasting.model import ForecastModel

_DESIGN, _RUN, _RANDOM_NETWORKS = "current design", "last run", "random networks"

FigurePath = Annotated[
    Path, Field(title="Figure", description="A .png, .svg or .pdf file. A CSV is saved beside it.")
]


def _list_analyses() -> list[str]:
    from rclab_hw.workflows.analyses.catalogue import ANALYSES

    return list(ANALYSES)


class SearchJob(Job):
    description = "Search for a better design of this size, on the training split."

    rounds: int = Field(
        default=200, title="Rounds", description="The number of single-node mutations to evaluate"
    )
    design_path: Path = Field(
        default=Path("best.json"), title="Save to", description="The best design"
    )
    device: UseDevice = False
    force: Force = False

    @property
    def requires_device(self) -> bool:
        return self.device

    def run(self, context: JobContext, progress: Progress) -> JobResult:
        validate_output_path(self.design_path, self.force)
        overwrite_protection.validate_overwrite(self.design_path, "design")
        source, options = resolve_data(context.data)
        search = rclab_hw.search(
            context.design,
            source,
            **options,
            device=context.url if self.device else None,
            rounds=self.rounds,
            progress=progress,
        )
        search.design.save(self.design_path, force=self.force)
        return JobResult(search.report | {"design": str(self.design_path)}, design=search.design)


class AnalysisJob(Job):
    description = "Characterise a reservoir, and save a figure and its CSV."

    analysis: Annotated[str, Choices(_list_analyses)] = Field(
        default="hamming", title="Analysis", description="See docs/analyses.md"
    )
    subject: Annotated[str, Choices(lambda: (_DESIGN, _RUN, _RANDOM_NETWORKS))] = Field(
        default=_DESIGN, title="Subject", description="The reservoir or run to analyse"
    )
    figure: FigurePath = Path("figure.png")
    device: UseDevice = False
    force: Force = False

    @classmethod
    def get_design_defaults(cls, design: Design) -> dict[str, str]:
        return {"analysis": "capacity" if isinstance(design, SeriesDesign) else "hamming"}

    @property
    def requires_device(self) -> bool:
        return self.device

    def run(self, context: JobContext, progress: Progress) -> JobResult:
        from rclab_hw.workflows.analyses.catalogue import analyze

        _validate_figure_path(self.figure, context.data, self.force)
        result = analyze(self.analysis, **self._get_subject_options(context), progress=progress)
        return JobResult(
            result.save(self.figure, force=self.force), figure_png=_render_png(result.save)
        )

    def _get_subject_options(self, context: JobContext) -> dict[str, Any]:
        from rclab_hw.workflows.analyses.analysis_types import ImageAnalysis
        from rclab_hw.workflows.analyses.catalogue import ANALYSES

        if self.subject == _RUN:
            if not context.run:
                raise UsageError("There is no run to analyse. Record or open one.")
            return {"runs": context.run}
        options: dict[str, Any] = {"device": context.url if self.device else None}
        if self.subject == _DESIGN:
            options["design"] = context.design
        uses_images = isinstance(ANALYSES[self.analysis], ImageAnalysis)
        if uses_images and isinstance(context.data.origin, Path):
            options["data"] = _resolve_images(context.data, options.get("design"))
        return options


class FreeRunJob(Job):
    description = "Forecast in closed loop past the end of the data, on the board at the URL."

    steps: int = Field(
        default=1000, title="Steps", description="The number of closed-loop steps to generate"
    )
    figure: FigurePath = Path("figure.png")
    force: Force = False

    @property
    def requires_device(self) -> bool:
        return True

    def run(self, context: JobContext, progress: Progress) -> JobResult:
        table_path = _validate_figure_path(self.figure, context.data, self.force)
        model = context.require_model()
        if not isinstance(model, ForecastModel):
            raise UsageError(f"The readout's task is {model.task}; a free run requires series.")
        source, _ = resolve_data(context.data)
        prediction = rclab_hw.predict(
            model,
            source,
            context.url,
            column=context.data.column,
            free_run=self.steps,
            progress=progress,
            **context.data.roles.model_dump(exclude_defaults=True),
        )
        assert isinstance(prediction, FreeRunPrediction)
        prediction.save_figure(self.figure, force=self.force)
        write_csv(table_path, prediction.columns, force=self.force)
        report = {name: value for name, value in prediction.report.items() if name != "free_run"}
        report["figure"] = str(self.figure)
        return JobResult(report, figure_png=_render_png(prediction.save_figure))


class ExportJob(Job):
    description = "Export the trained model as a Verilog core for your own FPGA design."

    weight_bits: int = Field(
        default=SeriesDesign.readout_bits,
        title="Weight bits",
        description="The width of a readout weight. Fewer bits give a smaller core.",
    )
    output_directory: Path = Field(
        default=Path("export"), title="Directory", description="The output directory"
    )
    force: Force = False

    def run(self, context: JobContext, progress: Progress) -> JobResult:
        report = rclab_hw.export(
            context.require_model(),
            self.output_directory,
            weight_bits=self.weight_bits,
            force=self.force,
            progress=progress,
        )
        return JobResult(report)


def _resolve_images(data: Data, design: Design | None) -> ImageData:
    """Return the path of `data`, or its images if it has column roles, which `analyze` lacks."""
    roles = data.roles
    options = ExampleOptions(
        ignore=roles.ignore, label=roles.label, label_pattern=roles.label_pattern
    )
    if options == ExampleOptions():
        return data.origin
    keep_brightness = isinstance(design, ImageDesign) and design.keeps_brightness
    return load_images(data.origin, options, keep_brightness=keep_brightness)


def _validate_figure_path(figure: Path, data: Data, force: bool) -> Path:
    """Raise if `figure` or its CSV cannot be written. Return the path of the CSV."""
    from rclab_hw.workflows.analyses.catalogue import validate_figure_outputs

    return validate_figure_outputs(figure, force, *data.paths)


def _render_png(save_figure: Callable[[Path], object]) -> bytes:
    with TemporaryDirectory(prefix="rclab-") as directory:
        path = Path(directory, "figure.png")
        save_figure(path)
        return path.read_bytes()
