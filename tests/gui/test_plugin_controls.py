"""The GUI derives its controls from the backend of a plug-in reservoir kind."""

import pytest

from rclab_hw.reservoirs import KINDS
from rclab_hw.reservoirs.base import TunableParameter
from tests.plugins.example_plugin import DelayBackend

PARAMETER_NAMES = ("a", "b", "c", "taps")


class TunableDelayBackend(DelayBackend):
    """Has more tunable parameters than any built-in kind. Only the last has an effect."""

    def get_tunable_parameters(self, design):
        return [
            TunableParameter(name, name, name, design.taps, range(1, 9)) for name in PARAMETER_NAMES
        ]

    def apply_parameters(self, design, values):
        return design.replace(taps=int(values["taps"]))


@pytest.fixture
def registered_plugin(monkeypatch):
    monkeypatch.setitem(KINDS._entries, "delay", TunableDelayBackend())


def test_plugin_kind_has_title_menu_item_and_parameter_controls(registered_plugin, user):
    assert user.central_widget.start_page.kind_buttons["delay"].isVisible()
    assert "Simulate: Delay line" in user.window.menus.items
    panel = user.window.design
    user.select_item(panel.preset, "Delay line: default")
    user.connect_device("mock://")
    user.click_tool("single")
    visible_names = [control.name for control in panel.parameter_controls if control.isVisible()]
    assert visible_names == [*PARAMETER_NAMES] and not panel.inputs.isVisible()

    user.type_text(panel.parameter_controls[3].spin, 6)
    assert not user.notice and user.frame.states.shape[1] == 12
    assert user.central_widget.banner.detail.startswith("Delay line, 12 nodes, a 6")
