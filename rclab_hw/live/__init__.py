"""An interactive workbench for streaming, recording, training and replay, with no Qt.

The GUI is a front end to `Workbench`, which scripts can call in the same way.
"""

from rclab_hw.live.state import Data, Notice, Recording, State
from rclab_hw.live.workbench import Workbench
from rclab_hw.live.worker import Worker

__all__ = ["Data", "Notice", "Recording", "State", "Workbench", "Worker"]
