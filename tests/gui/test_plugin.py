"""The GUI offers, streams, trains and describes a reservoir kind from another package."""

import pytest

from rclab_hw.live import inspection
from rclab_hw.reservoirs import KINDS
from tests.plugins import example_plugin
from tests.plugins.installation import install_plugin


@pytest.fixture
def registered_plugin(tmp_path, monkeypatch):
    install_plugin(tmp_path / "site", monkeypatch)  # The GUI trains in a subprocess.
    monkeypatch.setitem(KINDS._entries, "delay", example_plugin.BACKEND)


def test_gui_streams_and_trains_plugin_kind(registered_plugin, user):
    user.select_item(user.window.design.preset, "Delay line: default")
    user.click_widget(user.central_widget.start_page.start)
    user.wait_until(
        lambda: user.notice or (user.frame and user.state.get_readout(user.state.design))
    )
    assert not user.notice
    provenance = user.frame.provenance
    assert provenance.title.startswith("Delay line, 8 nodes")
    assert inspection.describe_node(provenance, 3).text == "Node 3 of 8."
    user.type_text(user.window.design.nodes, 12)
    assert user.state.edited_design.taps == 6
    assert not user.notice
