"""The contract, on a real board."""

from tests.contract.test_contract import *  # noqa: F403
