"""The prediction and the running accuracy, which the classification views share."""

from rclab_gui.views.class_charts import ConfusionGrid, ScoreBars
from rclab_gui.views.view import View
from rclab_gui.widgets import LEFT, RIGHT, Card, Text, create_column, create_row
from rclab_hw.live import Worker
from rclab_hw.live.classification import ClassFrame


class ClassView(View):
    """A subclass adds `prediction_card` and `accuracy_card` to its layout."""

    def __init__(self, worker: Worker, unit: str) -> None:
        super().__init__(worker)
        self._unit = unit
        self.bars, self.predicted, self.true_class_text = ScoreBars(), Text(LEFT, 2.2), Text(RIGHT)
        headline = create_row(self.predicted, self.true_class_text)
        self.prediction_card = Card("Prediction", create_column(headline, self.bars, spacing=0))

        self.grid, self.accuracy = ConfusionGrid(), Text(LEFT, 1.01, "text")
        axes = Text(RIGHT, 0.85)
        axes.set_text("↓ true class   → predicted")
        self.accuracy_card = Card(
            "Accuracy", create_column(self.accuracy, self.grid, axes, spacing=3), self.reset_button
        )

    def show_prediction(self, frame: ClassFrame) -> None:
        self._show_accuracy(frame)
        true_class = None if frame.true is None else str(frame.true)
        names = frame.confusion.classes.astype(str).tolist() if frame.confusion else []
        self.bars.show_scores(names, frame.scores, true_class)
        if frame.predicted is None:
            self.predicted.set_text("–", "faint")
            self.true_class_text.set_text(f"true class {true_class}" if true_class else "")
            self.prediction_card.caption.set_text(self.placeholder_text)
            return
        is_correct = true_class in (None, str(frame.predicted))
        self.predicted.set_text(str(frame.predicted), "blue" if is_correct else "orange")
        self.true_class_text.set_text(
            f"{'✓' if is_correct else '✗'} true class {true_class}" if true_class else ""
        )
        self.prediction_card.caption.set_text("on the chip" if frame.on_chip else "on the host")

    def _show_accuracy(self, frame: ClassFrame) -> None:
        self.grid.show_confusion(frame.confusion)
        scored_count = int(frame.confusion.counts.sum()) if frame.confusion else 0
        if frame.confusion and scored_count:
            unit = self._unit if frame.excluded_count is None else f"held-out {self._unit}"
            self.accuracy.set_text(
                f"{frame.confusion.overall_accuracy:.1%} of {scored_count:,} {unit}"
            )
        else:
            self.accuracy.set_text(
                "All inputs are training data" if frame.excluded_count else "No inputs scored yet"
            )
        if frame.confusion and frame.excluded_count is None:
            self.accuracy_card.caption.set_text("training set unknown")
        else:
            self.accuracy_card.caption.set_text(
                f"{frame.excluded_count:,} excluded" if frame.excluded_count else ""
            )
