"""The series view of a Boolean network."""

import numpy as np


def test_series_preset_streams_and_accepts_parameter_changes(user):
    bench = user.window.worker.bench
    user.connect_device("mock://")
    user.click_tool("run")
    user.wait_until(lambda: user.frame)
    user.select_item(user.window.design.preset, "Boolean: series")
    user.wait_until(lambda: getattr(user.frame, "states", np.empty(0)).shape[1:] == (1024,))
    assert user.central_widget.series.isVisible() and user.state.data.origin == "mackey-glass"
    assert set(np.unique(user.frame.states)) == {0, 1 << 14}

    user.window.worker.submit_call(bench.tune, {"taps": 3})
    user.wait_until(lambda: user.state.design.recipe.taps == 3)
    assert not user.notice
