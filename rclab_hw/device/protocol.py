"""The wire format, with no I/O. docs/protocol.md is the specification."""

import struct
import zlib
from collections.abc import Mapping
from dataclasses import astuple, dataclass
from enum import IntEnum, IntFlag
from math import prod
from typing import Any, Self

import numpy as np

from rclab_hw.errors import LinkError

MAGIC = b"RCLB"
VERSION = 2
"""Version 1 lacks the build and shift commands, and the loop section."""
BUILD_ID_BYTES = 8
MAX_PAYLOAD_BYTES = 4096
MAX_COUNTED_BYTES = 255


class Command(IntEnum):
    """Opcodes: the paper's four commands, then rclab's extensions."""

    ACQUIRE = 0x01
    SEND = 0x02
    PROGRAM = 0x08
    RESET = 0x10

    NOP = 0x00
    BUILD = 0x42
    CONFIGURE = 0x43
    ECHO = 0x45
    IDENTIFY = 0x49
    CHECK = 0x4B
    LENGTH = 0x4C
    PREDICT = 0x50
    SHIFT = 0x53


class Section(IntEnum):
    """The memory section that a configure command writes to."""

    RESTART_CRC = 0
    RESERVOIR = 1
    INTERCEPTS = 2
    WEIGHTS = 3
    LOOP = 4


Configuration = Mapping[Section, bytes]


class Fault(IntFlag):
    """Flags that stay set on the board until a check reports them."""

    RESTARTED = 0x01
    UNKNOWN_COMMAND = 0x02
    BAD_SETTING = 0x04
    LINK_ERROR = 0x08
    CLOCK_LOST = 0x10


@dataclass(frozen=True)
class Identity:
    """The reply to identify: the parameters fixed at compile time."""

    kind_code: int
    loadable: bool
    nodes: int
    inputs: int
    outputs: int
    max_length: int
    design_hash: bytes

    FORMAT = struct.Struct("<4sBB?HHHH8s")

    def to_bytes(self, version: int = VERSION) -> bytes:
        return self.FORMAT.pack(MAGIC, version, *astuple(self))

    @classmethod
    def from_bytes(cls, reply: bytes) -> tuple[Self, int]:
        """Return the identity and the board's protocol version."""
        magic, version, *fields = cls.FORMAT.unpack(reply)
        if magic != MAGIC or not 1 <= version <= VERSION:
            raise LinkError(
                f"The board identifies as {magic!r} version {version}, not {MAGIC!r} version "
                f"1 to {VERSION}. Build and flash it again with this rclab."
            )
        return cls(*fields), version


@dataclass
class TrafficChecksum:
    """The byte count and CRC-32 of one direction since the last check."""

    count: int = 0
    crc: int = 0

    def add(self, data: bytes | bytearray | memoryview) -> None:
        self.count = (self.count + len(data)) & 0xFFFFFFFF
        self.crc = zlib.crc32(data, self.crc)


@dataclass(frozen=True)
class Check:
    """The reply to check: the board's checksums since the previous check, and its settings."""

    received: TrafficChecksum
    sent: TrafficChecksum
    configuration_crc: int
    length: int
    faults: Fault

    FORMAT = struct.Struct("<IIIIIHH")

    def pack(self) -> bytes:
        checksum_fields = (*astuple(self.received), *astuple(self.sent))
        return self.FORMAT.pack(*checksum_fields, self.configuration_crc, self.length, self.faults)

    @classmethod
    def unpack(cls, reply: bytes | bytearray | memoryview) -> Self:
        *checksum_fields, configuration_crc, length, faults = cls.FORMAT.unpack(reply)
        return cls(
            TrafficChecksum(*checksum_fields[:2]),
            TrafficChecksum(*checksum_fields[2:]),
            configuration_crc,
            length,
            Fault(faults),
        )


@dataclass(frozen=True)
class RowFormat:
    """The shape and type of one row of an array that crosses the link."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @property
    def nbytes(self) -> int:
        return prod(self.shape) * self.dtype.itemsize


@dataclass(frozen=True)
class Layout:
    """The format of a reservoir's payloads and replies at one record length.

    A row is one image for a Boolean network, and one time step for a ring.
    """

    input: RowFormat
    state: RowFormat
    prediction: RowFormat
    stateful: bool
    """The state persists between rows, and one acquire runs `length` rows instead of one."""
    length: int
    closes_loop: bool = False
    """The board has the loop section, which feeds its predictions back as inputs."""
    replayed_rows: int = 0
    """If positive, the state cannot be set; the board replays this many previous inputs instead."""

    @property
    def rows_per_acquire(self) -> int:
        return self.length if self.stateful else 1

    @property
    def payload_bytes(self) -> int:
        return self.rows_per_acquire * self.input.nbytes

    def get_reply_format(self, command: Command) -> RowFormat:
        return self.prediction if command is Command.PREDICT else self.state

    def compute_reply_bytes(self, command: Command) -> int:
        return self.rows_per_acquire * self.get_reply_format(command).nbytes


def encode_echo(data: bytes) -> bytes:
    """Encode an echo command, whose reply is `data`."""
    return bytes([Command.ECHO, len(data)]) + data


def encode_set_length(length: int) -> bytes:
    """Encode the command that sets the record length."""
    return struct.pack("<BH", Command.LENGTH, length)


def encode_set_state(state: bytes) -> bytes:
    """Encode the shift commands that load `state` (an int16 per node), last node first."""
    starts = reversed(range(0, len(state), 2))
    return b"".join(bytes([Command.SHIFT]) + state[start : start + 2] for start in starts)


def encode_configuration(configuration: Configuration) -> tuple[bytes, int]:
    """Return the commands that load `configuration`, and the expected configuration CRC."""
    frames = []
    for section, content in configuration.items():
        for address in range(0, len(content), MAX_COUNTED_BYTES):
            data = content[address : address + MAX_COUNTED_BYTES]
            frames.append(bytes([section, *address.to_bytes(3, "little"), len(data)]) + data)
    restart = bytes([Section.RESTART_CRC, 0, 0, 0, 0])
    commands = b"".join(bytes([Command.CONFIGURE]) + frame for frame in [restart, *frames])
    return commands, zlib.crc32(b"".join(frames))
