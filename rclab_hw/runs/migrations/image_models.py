"""What an image model of format 1 knows of its training data: a hash of the first ten inputs."""

import hashlib

from rclab_hw.arrays import Bytes

_HASHED_INPUT_COUNT = 10


def is_format_1_training_data(inputs: Bytes, opening_sha256: str) -> bool:
    return hashlib.sha256(inputs[:_HASHED_INPUT_COUNT].tobytes()).hexdigest() == opening_sha256
