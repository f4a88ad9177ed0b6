"""Helpers that drive the RTL byte by byte, with the simulated board as the reference."""

from contextlib import closing

import numpy as np

from rclab_hw.arrays import pack_bits
from rclab_hw.boards.de2_115 import DE2_115
from rclab_hw.device import protocol
from rclab_hw.device.connection import open_transport
from rclab_hw.device.protocol import Section
from rclab_hw.reservoirs.base import ReadoutCapacity
from rclab_hw.reservoirs.boolean.networks import random_network
from rclab_hw.transport.base import Url
from rclab_hw.transport.rtl import RtlTransport
from rclab_hw.verilog import GATEWARE_DIR

LINKS = ["async", "sync", "uart"]
CHECK = b"\x4b"
MODULES = {
    source.stem: source
    for directory in (GATEWARE_DIR / "rtl", *DE2_115.gateware)
    for source in directory.glob("*.v")
}

# Quick to simulate, and it has every optional part.
TINY = random_network(
    11, k=3, p=0.5, loadable=True, samples=12, encoding={"size": 5},
    readout=ReadoutCapacity(samples=5, classes=3),
).replace(delay_pairs=[[4, 9, 6, 12]] * 11)  # fmt: skip


def open_rtl_board(design, options="", patches=()):
    return closing(RtlTransport(Url.from_string(f"rtl://?{options}"), design, patches))


def exchange_bytes(transport, request):
    """Write `request`, and return all that the board sends before it falls idle."""
    unsent, reply = memoryview(request), b""
    while True:
        count = transport.write(unsent, 0)
        unsent = unsent[count:]
        chunk = transport.read(1 << 16, 1e-3)
        reply += chunk
        if not (count or chunk):
            return reply


def get_model_reply(design, request, physics=""):
    with closing(open_transport(f"mock://?jitter_ns=0&{physics}", design)) as transport:
        return exchange_bytes(transport, request)


def generate_random_inputs(design, count, seed=0):
    return pack_bits(np.random.default_rng(seed).random((count, design.words, design.nodes)) < 0.5)


def encode_acquisitions(inputs, read=b"\x02"):
    """Program, acquire and read, for each input."""
    return b"".join(b"\x08" + words.tobytes() + b"\x01" + read for words in inputs)


def generate_readout(design, seed=0):
    rng, (samples, classes) = np.random.default_rng(seed), design.readout.model_dump().values()
    return {
        Section.INTERCEPTS: rng.integers(-2000, 2000, classes).astype("<i4").tobytes(),
        Section.WEIGHTS: rng.bytes(samples * design.word_bytes * 8 * classes),
    }


def encode_config_write(section, address, data):
    return bytes([0x43, section, *address.to_bytes(3, "little"), len(data)]) + data


def generate_commands(design, seed, count):
    """Return valid and invalid commands of every type. None reads an undefined record."""
    rng = np.random.default_rng(seed)

    def encode_program():
        return b"\x08" + rng.bytes(design.words * design.word_bytes)

    def encode_random_config():
        address = int(rng.choice([0, rng.integers(24), rng.integers(260), 0xFFFFFE]))
        return encode_config_write(rng.integers(5), address, rng.bytes(rng.integers(12))) + b"\x01"

    encoders = [
        *(
            lambda one=bytes([byte]): one
            for byte in b"\x00\x01\x01\x02\x02\x10\x42\x49\x4b\x50\x50"
        ),
        encode_program,
        lambda: encode_program() + b"\x01",
        encode_random_config,
        encode_random_config,
        lambda: protocol.encode_set_length(rng.integers(design.samples + 2)) + b"\x01",
        lambda: protocol.encode_echo(rng.bytes(rng.choice([0, 1, 30]))),
        lambda: b"\x53" + rng.bytes(2),
        lambda: bytes([rng.integers(0x80, 0x100)]),
    ]
    tables = {Section.RESERVOIR: rng.bytes(2 * design.nodes)}
    loads = (
        protocol.encode_configuration(generate_readout(design, seed + n) | tables)[0]
        for n in (0, 1)
    )
    start = b"".join(loads) + encode_program() + b"\x01"
    return start + b"".join(rng.choice(encoders)() for _ in range(count)) + CHECK


def write_patched_module(directory, module, *changes):
    """A copy of a synthesisable module with each (old, new) text replaced."""
    text = MODULES[module].read_text()
    for old, new in changes:
        assert old in text, f"{module}.v no longer has {old!r}"
        text = text.replace(old, new)
    (path := directory / f"{module}.v").write_text(text)
    return path


def write_probe(directory, body):
    """A top-level module beside the bench, to monitor or force its signals."""
    (path := directory / "probe.v").write_text(f"module probe;\n{body}\nendmodule\n")
    return path


def write_inverter_delay_line(directory, *changes):
    """The chain of inverters in place of its model, at 0.1 ns a pair."""
    return write_patched_module(
        directory, "delay_line", ("PAIRS = 25", "PAIRS = 25, DELAY = 0"), *changes
    )


REAL_DELAY_LINE_PHYSICS = "link_delay_ns=2.5&spread_ns=0"
