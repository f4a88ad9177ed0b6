"""Training readouts in a background process, and managing the active readout."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic
from typing import Any

from rclab_hw import workflows
from rclab_hw.errors import DataError, RclabError, UsageError
from rclab_hw.live import overwrite_protection
from rclab_hw.live.display import DISPLAYS
from rclab_hw.live.recording import Recorder
from rclab_hw.live.state import Readout, Recording, Training
from rclab_hw.live.store import StateStore
from rclab_hw.live.streaming import Streamer
from rclab_hw.support.background import BackgroundJob

_DEBOUNCE_S = 0.5  # Dragging a slider must not start a training at every step.


class Trainer:
    """Runs one training at a time. `poll_training` activates its result."""

    def __init__(self, store: StateStore, streamer: Streamer, recorder: Recorder) -> None:
        self._store, self._streamer, self._recorder = store, streamer, recorder
        self._temporary_directory = TemporaryDirectory(prefix="rclab-")
        self._last_change_s: float | None = None

    def close(self) -> None:
        self.cancel_training()
        self._temporary_directory.cleanup()

    def start_training(self, **options: Any) -> None:
        """Start `rclab_hw.train` with `options` on the run that was last recorded or opened."""
        if not (run := self._store.state.last_run):
            raise UsageError("There is no run to train on. Record or open one.")
        self._start_process(run, options, automatic=False)

    def cancel_training(self) -> None:
        if training := self._store.state.training:
            training.work.cancel()
            self._store.update(training=None)

    def poll_training(self) -> None:
        """Finish a training whose process has ended, and start an automatic one if it is due."""
        training = self._store.state.training
        if training and training.work.result.done():
            self._finish_training(training)
        state, last_change_s = self._store.state, self._last_change_s
        if state.training or not last_change_s or monotonic() - last_change_s <= _DEBOUNCE_S:
            return
        self._last_change_s = None
        is_enabled = state.auto_train and state.identity and not state.replay
        if is_enabled and not state.get_readout(state.design):
            self._start_automatic_training()

    def set_auto_train(self, is_enabled: bool) -> None:
        """Set whether a design without a readout gets one from a short temporary run."""
        self._store.update(auto_train=is_enabled)
        self.schedule_auto_train()

    def schedule_auto_train(self) -> None:
        """Restart the debounce interval after a change of the design or the data."""
        self._last_change_s = monotonic()

    def activate_readout(self, readout: Readout) -> None:
        store = self._store
        # An automatic readout must not replace one that the user trained or opened.
        store.update(readout=readout, auto_train=store.state.auto_train and readout.automatic)
        if not (readout.automatic or readout in store.state.readouts):
            store.update(readouts=(*store.state.readouts, readout))
        try:
            if store.state.on_chip:
                readout.model.chip_configuration()
        except RclabError as error:
            store.update(on_chip=False)
            store.post_message("warning", str(error))
        self._streamer.restart_stream()

    def set_on_chip(self, on_chip: bool) -> None:
        """Set whether predictions come from the on-chip readout."""
        if on_chip and (readout := self._store.state.readout):
            readout.model.chip_configuration()  # Raises if the model exceeds the design's capacity.
        self._store.update(on_chip=on_chip)
        self._streamer.restart_stream()

    def save_model(self, path: Path, *, force: bool = False) -> None:
        store = self._store
        if not (readout := store.state.readout):
            raise UsageError("There is no readout to save. Train one first.")
        overwrite_protection.validate_overwrite(path, "model")
        readout.model.save(path, force=force)
        saved_readout = replace(readout, file=path)
        readouts = tuple(
            saved_readout if entry is readout else entry for entry in store.state.readouts
        )
        store.update(readout=saved_readout, readouts=readouts)
        store.add_recent_file("model", path)
        store.post_message("info", f"Saved {path}.")

    def _start_automatic_training(self) -> None:
        state = self._store.state
        limit, samples, options = DISPLAYS[state.task].get_auto_training_options(state.design)
        path = Path(self._temporary_directory.name, "quick.h5")
        recording = Recording(path, limit=limit, samples=None if state.basic else samples)
        self._store.update(is_auto_recording=True)
        try:
            if self._recorder.acquire_run(recording, resume=False, force=True, is_displayed=False):
                self._start_process(path, options, automatic=True)
        finally:
            self._store.update(is_auto_recording=False)

    def _start_process(self, run: Path, options: Mapping[str, Any], automatic: bool) -> None:
        self.cancel_training()
        if not run.exists():
            raise DataError(f"The run {run} no longer exists. Record or open another run.")
        job = BackgroundJob(partial(workflows.train, run, **options), self._store.option_formatter)
        self._store.update(training=Training(job, run, run.stat().st_mtime_ns, automatic))

    def _finish_training(self, training: Training) -> None:
        self._store.update(training=None)
        if training.work.result.cancelled():
            return
        run = None if training.automatic else training.run
        model = training.work.result.result()
        self.activate_readout(Readout(model, training.automatic, run, training.run_mtime_ns))
        state = self._store.state
        if not state.get_readout(state.displayed_design):
            self._store.post_message(
                "warning", "The new readout is for a different design or build."
            )
