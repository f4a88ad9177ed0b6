"""The progress bar."""

from rich import progress as bars
from rich.console import Console
from rich.text import Text

from rclab_hw.support.printable import escape_unprintable


class _RateColumn(bars.ProgressColumn):
    def render(self, task: bars.Task) -> Text:
        rate = task.speed or 0
        return Text(f"{rate:,.0f}/s" if rate >= 10 else "", "progress.data.speed")


class ProgressDisplay(bars.Progress):
    """A single progress bar, for the most recently reported stage."""

    def __init__(self) -> None:
        super().__init__(
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(),
            bars.MofNCompleteColumn(),
            _RateColumn(),
            bars.TimeRemainingColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )

    def report(self, stage: str, done: int, total: int) -> None:
        stage = escape_unprintable(stage)
        if self.tasks and (self.tasks[0].description != stage or done < self.tasks[0].completed):
            self.remove_task(self.task_ids[0])
        if not self.tasks:
            self.add_task(stage, completed=done)
        self.update(self.task_ids[0], completed=done, total=total)
