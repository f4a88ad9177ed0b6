"""mock://: the simulated board behind a link with finite buffers and optional faults."""

from math import inf
from threading import Condition
from time import monotonic, sleep
from typing import Annotated

import numpy as np
from pydantic import Field

from rclab_hw.device.protocol import MAX_PAYLOAD_BYTES, VERSION
from rclab_hw.errors import DisconnectedError, UsageError
from rclab_hw.reservoirs.base import Design
from rclab_hw.reservoirs.routed import RoutedBuild
from rclab_hw.support.frozen_model import FrozenModel
from rclab_hw.transport.base import Source, Transport, Url
from rclab_hw.transport.mock.board import Board
from rclab_hw.transport.mock.faults import FaultInjector, FaultProcess

_CHIP_BUFFER_BYTES = 1024
_INPUT_BUFFER_BYTES = _CHIP_BUFFER_BYTES + MAX_PAYLOAD_BYTES

ProbabilityPerByte = Annotated[float, Field(ge=0, le=1)]


class LinkOptions(FrozenModel):
    """The link options of mock://. See docs/devices.md."""

    seed: int = Field(default=0, ge=0)
    build: str | None = None
    basic: bool = False
    protocol: int = Field(default=VERSION, ge=1, le=VERSION)
    rate_mb_s: float | None = Field(default=None, ge=0.001)
    short_reads: int | None = Field(default=None, ge=1)
    lose_to_board: ProbabilityPerByte = 0
    extra_to_board: ProbabilityPerByte = 0
    flip_to_board: ProbabilityPerByte = 0
    lose_to_host: ProbabilityPerByte = 0
    extra_to_host: ProbabilityPerByte = 0
    flip_to_host: ProbabilityPerByte = 0
    stall: ProbabilityPerByte = 0
    stall_s: float = Field(default=0.1, ge=0)
    unplug_after: int | None = Field(default=None, ge=0)


def open_transport(url: Url, design: Design | None) -> Transport:
    if url.address or design is None:
        raise UsageError(f"'{url}': mock:// takes a design and options, as in mock://?seed=1.")
    link_options, model_options = url.split_options(LinkOptions.model_fields)
    options = LinkOptions.parse_fields(link_options, url)
    try:
        return MockTransport(design, options, model_options)
    except UsageError as error:
        names = ", ".join(LinkOptions.model_fields)
        raise UsageError(f"{url}: {error}\nThe transport's options are {names}.") from None


class MockTransport(Transport):
    """Runs the board inside `read` and `write`, subject to its buffer capacities."""

    source: Source = "mock"
    needs_release = False

    def __init__(self, design: Design, options: LinkOptions, model_options: dict[str, str]) -> None:
        self._options = options
        build_id = ""
        if options.build is not None:
            routed_build = RoutedBuild.load(options.build, design)
            self.source, build_id = "routed", routed_build.build
            model_options = model_options | routed_build.get_emulator_options(options.build)
        self._core = design.create_emulator(options.seed, model_options)
        self._board = Board(design, self._core, options.basic, options.protocol, build_id)
        self._to_board = FaultInjector(
            options.lose_to_board, options.extra_to_board, options.flip_to_board, [options.seed, 1]
        )
        self._to_host = FaultInjector(
            options.lose_to_host, options.extra_to_host, options.flip_to_host, [options.seed, 2]
        )
        self._stalls = FaultProcess(options.stall, [options.seed, 3])
        self._read_sizes = np.random.default_rng([options.seed, 4])
        self._bytes_to_unplug = inf if options.unplug_after is None else options.unplug_after
        self._condition = Condition()
        self._pending_write = memoryview(b"")
        self._outbox = bytearray()
        self._busy_until_s = 0.0

    @property
    def faults_injected(self) -> int:
        """The number of bytes dropped, inserted, flipped or stalled so far."""
        processes = [*self._to_board.processes, *self._to_host.processes, self._stalls]
        return sum(process.fault_count for process in processes)

    def write(self, data: memoryview, timeout_s: float) -> int:
        with self._condition:
            self._raise_if_unplugged()
            self._pending_write = data
            self._run_board(_CHIP_BUFFER_BYTES)
            self._condition.wait_for(lambda: not self._pending_write, timeout_s)
            unsent_bytes, self._pending_write = len(self._pending_write), memoryview(b"")
            return len(data) - unsent_bytes

    def read(self, max_bytes: int, timeout_s: float) -> bytes:
        self._raise_if_unplugged()
        if (busy_s := self._busy_until_s - monotonic()) > 0:
            sleep(min(busy_s, timeout_s))
            if busy_s > timeout_s:
                return b""
        size = self._choose_read_size(max_bytes)
        with self._condition:
            if not self._condition.wait_for(self._has_replies, timeout_s):
                return b""
            started_s = monotonic()
            self._run_board(size)
            if len(self._outbox) < size:  # Evaluate the model once for all requested replies.
                replies = self._to_host.apply_faults(self._board.take_replies())
                self._outbox = self._outbox + replies if self._outbox else replies
            data = bytes(memoryview(self._outbox)[:size])
            del self._outbox[:size]
            self._run_board(_CHIP_BUFFER_BYTES)
        self._bytes_to_unplug -= len(data)
        self._apply_link_delay(started_s, len(data))
        return data

    def close(self) -> None:
        """There is nothing to release."""

    def get_parameters(self) -> dict[str, object]:
        return self._core.get_parameters()

    def _has_replies(self) -> bool:
        return bool(self._outbox or self._board.reply_bytes)

    def _run_board(self, requested_bytes: int) -> None:
        """Execute commands until `requested_bytes` of replies are pending or the input is empty."""
        max_reply_bytes = requested_bytes - len(self._outbox)
        while True:
            free_bytes = max(0, _INPUT_BUFFER_BYTES - len(self._board.inbox))
            accepted_data, self._pending_write = (
                self._pending_write[:free_bytes],
                self._pending_write[free_bytes:],
            )
            self._board.inbox += self._to_board.apply_faults(bytearray(accepted_data))
            if not self._board.run(max_reply_bytes) and not accepted_data:
                break
        self._condition.notify_all()

    def _choose_read_size(self, max_bytes: int) -> int:
        size = min(max_bytes, self._bytes_to_unplug)
        if self._options.short_reads:
            size = min(size, int(self._read_sizes.integers(self._options.short_reads)) + 1)
        if self._options.rate_mb_s:
            size = min(size, self._options.rate_mb_s * 1e6 * 0.02)
        return int(size)

    def _apply_link_delay(self, started_s: float, byte_count: int) -> None:
        busy_s = len(self._stalls.select_offsets(byte_count)) * self._options.stall_s
        if self._options.rate_mb_s:
            busy_s += byte_count / (self._options.rate_mb_s * 1e6)
        self._busy_until_s = started_s + busy_s

    def _raise_if_unplugged(self) -> None:
        if self._bytes_to_unplug <= 0:
            raise DisconnectedError("The device was unplugged. Plug it in and connect again.")
