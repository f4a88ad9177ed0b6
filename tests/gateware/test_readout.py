"""The on-chip readout, against the simulated board's integer arithmetic."""

import numpy as np
import pytest

from rclab_hw.benchmarks.gateware import measure_simulated_rate
from rclab_hw.device import protocol
from rclab_hw.device.connection import connect
from rclab_hw.device.protocol import Section
from rclab_hw.reservoirs.base import ReadoutCapacity
from rclab_hw.reservoirs.boolean.networks import random_network
from tests.gateware.support import (
    CHECK,
    TINY,
    encode_acquisitions,
    encode_config_write,
    exchange_bytes,
    generate_random_inputs,
    generate_readout,
    get_model_reply,
    open_rtl_board,
    write_probe,
)

PREDICT = b"\x50"
SIX_WORDS = random_network(readout=ReadoutCapacity(samples=24), encoding={"size": 19})


def decode_prediction(reply):
    return reply[0], np.frombuffer(reply[1:], "<i2").tolist()


@pytest.mark.parametrize(
    ("nodes", "samples", "classes"), [(64, 24, 10), (32, 17, 3), (70, 6, 7), (5, 1, 2), (9, 2, 64)]
)
def test_predictions_are_bit_exact(nodes, samples, classes):
    capacity = ReadoutCapacity(samples=samples, classes=classes)
    design = random_network(nodes, p=0.5, samples=samples + 3, readout=capacity)
    request, _ = protocol.encode_configuration(generate_readout(design))
    for length in (samples + 3, samples, max(samples - 1, 1), 1):
        request += protocol.encode_set_length(length)
        request += encode_acquisitions(
            generate_random_inputs(design, 3, length), PREDICT + b"\x02" + PREDICT
        )
    with open_rtl_board(design, "link=sync&stalls=0.01") as transport:
        assert exchange_bytes(transport, request + CHECK) == get_model_reply(
            design, request + CHECK
        )


@pytest.mark.parametrize(
    ("intercepts", "expected"),
    [
        ([5, 7, 7], (1, [5, 7, 7])),
        ([40_000, 50_000, -40_000], (1, [32767, 32767, -32768])),
        ([-(2**31), -32768, 32767], (2, [-32768, -32768, 32767])),
        ([-3, -9, -3], (0, [-3, -9, -3])),
    ],
    ids=["tie", "positive saturation", "negative saturation", "negative tie"],
)
def test_argmax_selects_first_maximum_before_saturation(intercepts, expected):
    load = encode_config_write(Section.INTERCEPTS, 0, np.array(intercepts, "<i4").tobytes())
    with open_rtl_board(TINY) as transport:
        assert decode_prediction(exchange_bytes(transport, load + b"\x01" + PREDICT)) == expected


def test_extreme_weights_do_not_overflow():
    design = random_network(32, samples=20, readout=ReadoutCapacity(samples=20, classes=2))
    design = design.replace(tables=[0b1111] * 32)
    intercepts = np.array([81000, -81000], "<i4").tobytes()
    load, _ = protocol.encode_configuration(
        {Section.INTERCEPTS: intercepts, Section.WEIGHTS: b"\x80\x7f" * 640}
    )
    with open_rtl_board(design, "link=sync") as transport:
        reply = exchange_bytes(transport, load + b"\x01" + PREDICT)  # All 640 samples are 1.
    assert decode_prediction(reply) == (1, [81000 - 128 * 640, -81000 + 127 * 640])


def test_prediction_latency_is_under_2_us(tmp_path):
    latency_monitor = """
    time captured;
    always @(negedge bench.board.core.enable) captured = $time;
    always @(negedge bench.board.reply_last) if ($time > 0) $display("%0d", $time - captured);
    """
    with open_rtl_board(SIX_WORDS, "", [write_probe(tmp_path, latency_monitor)]) as transport:
        exchange_bytes(transport, CHECK)
        transport.messages.clear()
        assert len(exchange_bytes(transport, b"\x01" + PREDICT)) == 21
        assert int(transport.messages[-1]) <= 2_000_000


def test_async_prediction_rate_is_20_times_record_rate():
    inputs = generate_random_inputs(SIX_WORDS, 50)
    with connect("rtl://", SIX_WORDS) as device:
        device.load(readout={Section.INTERCEPTS: bytes(40)})
        predictions_per_s = measure_simulated_rate(device, inputs, predict=True)
        assert predictions_per_s >= 20 * measure_simulated_rate(device, inputs[:5])
