"""Describes one node of a Boolean network: its links, their delays and its truth table."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rclab_hw.arrays import Floats
from rclab_hw.errors import RclabError
from rclab_hw.reservoirs.backend import NodeDescription
from rclab_hw.reservoirs.boolean.design import NetworkDesign
from rclab_hw.reservoirs.boolean.physics import TICK_NS, Physics
from rclab_hw.reservoirs.routed import RoutedBuild

_MAX_LISTED_SUCCESSORS = 12


def describe_network_node(
    design: NetworkDesign, node: int, build_id: str, board_model: Mapping[str, Any]
) -> NodeDescription:
    sources, table = design.sources[node], design.tables[node]
    successors = tuple(index for index, row in enumerate(design.sources) if node in row)
    delays_ns = _compute_hop_delays_ns(design, node, build_id, board_model)

    links = []
    for link_index, source in enumerate(sources):
        details = [f"{design.delay_pairs[node][link_index]} pairs"]
        if delays_ns is not None:
            details.append(f"{delays_ns[link_index]:.2f} ns")
        if _is_input_ignored(table, design.k, link_index):
            details.append("ignored")
        links.append(f"{source} ({', '.join(details)})")
    delay_note = ""
    if delays_ns is not None:
        origin = "build" if "build" in board_model else "model"
        delay_note = f"; the {origin}'s delays, with the node's own"

    minterms = [f"{row:0{design.k}b}"[::-1] for row in range(2**design.k) if table >> row & 1]
    successor_list = ", ".join(map(str, successors[:_MAX_LISTED_SUCCESSORS]))
    if len(successors) > _MAX_LISTED_SUCCESSORS:
        successor_list += "…"
    text = (
        f"From {', '.join(links)}{delay_note}.\n"
        f"Table: 1 when those are {' '.join(minterms) or 'nothing'}. "
        f"Feeds {successor_list or 'no node'}."
    )
    return NodeDescription(sources, successors, text)


def _is_input_ignored(table: int, k: int, input_index: int) -> bool:
    input_mask = 1 << input_index
    return all(table >> row & 1 == table >> (row ^ input_mask) & 1 for row in range(2**k))


def _compute_hop_delays_ns(
    design: NetworkDesign, node: int, build_id: str, board_model: Mapping[str, Any]
) -> Floats | None:
    """Return the delay from each source's output to the output of `node`.

    Return None for a real board, or for a routed build whose directory is missing or was rebuilt.
    """
    if "build" in board_model:
        try:
            routed_build = RoutedBuild.load(board_model["build"], design)
        except RclabError:
            return None
        if routed_build.build != build_id:
            return None
        delays_ns = np.array(routed_build.link_ns[node]) + routed_build.response_ns[node]
        return np.asarray(delays_ns * board_model.get("delay_scale", 1))
    if "link_delay_ns" not in board_model:
        return None
    timing = Physics.from_board_model(board_model).compute_timing(design)
    return np.asarray((timing.link_ticks[node] + timing.response_ticks) * TICK_NS)
