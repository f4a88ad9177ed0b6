"""rtl://: the gateware in Icarus Verilog, behind a pin-level model of the FT232H."""

from collections.abc import Sequence
from pathlib import Path
from threading import Condition, Thread

from pydantic import Field

from rclab_hw.errors import DisconnectedError, UsageError
from rclab_hw.reservoirs.base import Design
from rclab_hw.reservoirs.routed import RoutedBuild
from rclab_hw.transport.base import Source, Transport, Url
from rclab_hw.transport.icarus import Simulator
from rclab_hw.verilog import LinkSettings, create_core_gateware, generate_headers

_BUFFER_BYTES = 4096
_BUSY_TIMEOUT_S = 120.0


class RtlOptions(LinkSettings):
    """The link options of rtl://. All other options are passed to the reservoir."""

    stalls: float = Field(default=0, ge=0, le=1)
    """The probability that the FT232H stalls for up to 1 µs after a byte."""
    seed: int = Field(default=0, ge=0, lt=1 << 31)
    burst: int = Field(default=510, ge=1, le=1 << 20)
    """The number of bytes after which the synchronous FIFO deasserts TXE#."""
    build: str | None = None
    """A project directory that supplies routed delays and the build ID."""


class RtlTransport(Transport):
    """Runs the simulation in a thread, only while the board is busy.

    The simulator is thousands of times slower than hardware, so `read` blocks while the board is
    busy. A timeout therefore means that no reply is pending.
    """

    source: Source = "rtl"
    timeout_s = 5.0

    def __init__(self, url: Url, design: Design, patches: Sequence[Path] = ()) -> None:
        if url.address:
            raise UsageError(f"{url}: rtl:// takes only options, as in rtl://?link=sync.")
        link_options, core_options = url.split_options(RtlOptions.model_fields)
        options = RtlOptions.parse_fields(link_options, url)
        build_id = ""
        if options.build is not None:
            routed_build = RoutedBuild.load(options.build, design)
            self.source, build_id = "routed", routed_build.build
            core_options |= routed_build.get_emulator_options(options.build)
        delays = create_core_gateware(design).compute_delays(core_options)
        self._settings = options.model_dump(exclude_none=True) | delays.settings
        overrides = {f"board.core.{path}": value for path, value in delays.overrides.items()} | {
            "chip.STALL_CHANCE": round(options.stalls * 1e6),
            "chip.SEED": options.seed,
            "chip.BURST": options.burst,
        }
        build_id = build_id or design.compute_simulated_build_id(self._settings)
        self._simulator = Simulator(generate_headers(design, options, build_id), overrides, patches)

        self.simulated_time_s = 0.0
        """Simulation time, which does not advance while the board is idle."""
        self.messages = self._simulator.messages
        self._condition = Condition()
        self._to_board, self._from_board = bytearray(), bytearray()
        self._idle = False
        self._requested_press_count = self._completed_press_count = 0
        self._exit_error: DisconnectedError | None = None
        self._thread = Thread(target=self._run_simulation, name="rclab-rtl", daemon=True)
        self._thread.start()

    def write(self, data: memoryview, timeout_s: float) -> int:
        with self._condition:
            self._condition.wait_for(
                lambda: self._exit_error or len(self._to_board) < _BUFFER_BYTES, timeout_s
            )
            self._raise_if_exited()
            if accepted_data := data[: _BUFFER_BYTES - len(self._to_board)]:
                self._to_board += accepted_data
                self._wake_simulation()
            return len(accepted_data)

    def read(self, max_bytes: int, timeout_s: float) -> bytes:
        with self._condition:
            self._condition.wait_for(lambda: self._from_board or self._exit_error, timeout_s)
            if timeout_s:
                self._condition.wait_for(
                    lambda: self._from_board or self._exit_error or self._idle, _BUSY_TIMEOUT_S
                )
            if not self._from_board:
                self._raise_if_exited()
            if len(self._from_board) == _BUFFER_BYTES:
                self._wake_simulation()
            data = bytes(self._from_board[:max_bytes])
            del self._from_board[:max_bytes]
            return data

    def wait_until_idle(self) -> None:
        """Block until the board has consumed its input or its output buffer is full."""
        with self._condition:
            self._condition.wait_for(lambda: self._exit_error or self._idle)
            self._raise_if_exited()

    def press_key(self) -> None:
        """Press and release KEY0."""
        with self._condition:
            self._requested_press_count += 1
            self._wake_simulation()
            self._condition.wait_for(
                lambda: (
                    self._exit_error or self._completed_press_count == self._requested_press_count
                )
            )
            self._raise_if_exited()

    def close(self) -> None:
        with self._condition:
            self._simulator.stop()
            self._exit_error = DisconnectedError("The RTL simulation was closed.")
            self._condition.notify_all()
        self._thread.join()
        self._simulator.close()

    def get_parameters(self) -> dict[str, object]:
        return self._settings

    def _wake_simulation(self) -> None:
        self._idle = False
        self._condition.notify_all()

    def _raise_if_exited(self) -> None:
        if self._exit_error:
            raise DisconnectedError(*self._exit_error.args)

    def _run_simulation(self) -> None:
        press_count, offered_bytes = 0, 0
        try:
            while True:
                time_slice = self._simulator.read_slice()
                with self._condition:
                    self.simulated_time_s, self._completed_press_count = (
                        time_slice.time_s,
                        press_count,
                    )
                    self._from_board += time_slice.received
                    free_bytes = _BUFFER_BYTES - len(self._from_board)
                    has_pending_work = (
                        (self._to_board and time_slice.free_bytes)
                        or free_bytes > offered_bytes - len(time_slice.received)
                        or self._requested_press_count > press_count
                    )
                    self._idle = time_slice.idle and not has_pending_work
                    self._condition.notify_all()
                    self._condition.wait_for(lambda: self._exit_error or not self._idle)

                    data = self._to_board[: time_slice.free_bytes]
                    del self._to_board[: time_slice.free_bytes]
                    offered_bytes = _BUFFER_BYTES - len(self._from_board)
                    should_press_key = self._requested_press_count > press_count
                    press_count = self._requested_press_count
                    self._condition.notify_all()
                self._simulator.resume(data, offered_bytes, should_press_key)
        except DisconnectedError as error:
            with self._condition:
                self._exit_error = error
                self._condition.notify_all()


def open_transport(url: Url, design: Design | None) -> Transport:
    """Compile the gateware for `design`, and start it."""
    if design is None:
        raise UsageError(f"{url} requires a design to simulate, but design is None.")
    return RtlTransport(url, design)
