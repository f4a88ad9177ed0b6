"""Block size adaptation, with computed transfer times."""

import pytest

from rclab_hw.device.pipeline import Pipeline


@pytest.mark.parametrize(
    ("latency_s", "bytes_per_s", "min_kb", "max_kb"),
    [(0, 3e5, 16, 32), (0, 1e4, 4, 8), (0.001, 8e6, 256, 1024), (0.2, 8e6, 2048, 4096)],
    ids=["slow link", "very slow link", "low latency", "high latency"],
)
def test_block_size_adapts_to_latency_and_throughput(latency_s, bytes_per_s, min_kb, max_kb):
    pipeline = Pipeline(None)
    for _ in range(30):
        pipeline._adapt_block_size(
            latency_s + pipeline._block_bytes / bytes_per_s, pipeline._block_bytes
        )
    assert min_kb <= pipeline._block_bytes / 1024 <= max_kb
