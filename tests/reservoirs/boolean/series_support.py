"""Random Boolean series designs, and a command sequence that exercises all their features."""

import numpy as np

from rclab_hw.device.protocol import Section
from rclab_hw.reservoirs.boolean.series.design import BooleanSeriesDesign

BOUNDARY_VALUES = [-32768, -4097, -4096, -256, -1, 0, 1, 15, 16, 4095, 32767]


def create_random_series_design(seed, **fields):
    """Return a design with random tables and wiring, including feedback loops."""
    rng = np.random.default_rng(seed)
    nodes = fields.pop("nodes", int(rng.integers(1, 20)))
    k, inputs = int(rng.integers(1, 5)), fields.pop("inputs", int(rng.integers(1, 4)))
    arrays = {
        "sources": rng.integers(nodes, size=(nodes, k)),
        "tables": rng.integers(1 << 2**k, size=nodes),
        "delay_pairs": rng.integers(5, 25, (nodes, k)),
        "channels": (inputs - 1 + np.arange(nodes)) % inputs,
        "thresholds": np.where(
            rng.random(nodes) < 0.3,
            rng.choice(BOUNDARY_VALUES, nodes),
            rng.integers(-30000, 30000, nodes),
        ),
        "senses": rng.integers(-1, 2, nodes),
        "outputs": rng.integers(3),
        "loadable": rng.random(1)[0] < 0.5,
    }
    return BooleanSeriesDesign(**{name: array.tolist() for name, array in arrays.items()} | fields)


def generate_series_inputs(design, steps, seed=0):
    """Return inputs of which half are at or near a threshold, to test every comparator bit."""
    rng, shape = np.random.default_rng(seed), (steps, design.inputs)
    near_thresholds = rng.choice(design.thresholds, shape) + rng.choice(
        [-256, -16, -1, 0, 1, 16, 256], shape
    )
    inputs = np.where(rng.random(shape) < 0.5, near_thresholds, rng.integers(-32768, 32768, shape))
    return inputs.clip(-32768, 32767).astype("<i2")


def run_command_sequence(device, steps=100):
    """Return the bytes of all replies. The weights span 32 bits, of which the chip must drop 20."""
    design, rng = device.design, np.random.default_rng(0)
    inputs, readout = generate_series_inputs(design, steps), {}
    if design.outputs:
        readout[Section.INTERCEPTS] = rng.bytes(4 * design.outputs)
        readout[Section.WEIGHTS] = rng.bytes(4 * design.outputs * design.nodes)
    device.load(length=37, readout=readout)
    replies = [device.record(inputs), device.record(inputs[:1], predict=bool(readout))]
    device.reset()
    device.program(inputs[:37])
    for _ in range(2):
        device.acquire()
        replies += [device.send(), device.predict()] if readout else [device.send()]
    return [reply.tobytes() for reply in replies]
