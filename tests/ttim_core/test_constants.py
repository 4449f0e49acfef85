"""What ships is what `tests.benchmarks.ttim_selection` chose and `forecast_gates` learned."""

import json
from pathlib import Path

import pytest

from data_contracts.settings.ttim import TtimSettings
from ttim_core import constants

# The search cannot see these: one moves no rank, two say that asking is no expertise, whatever likes it gets,
# and one acts only over hundreds of nights.
BY_DESIGN = {"UNCLAIMED_ACTS", "DISCUSSION", "FREE_ASKING", "WEIGHT_DECAY"}


def test_the_constants_and_defaults_are_those_chosen_on_all_communities():
    folder = Path(__file__).parents[1] / "benchmarks"
    chosen = json.loads((folder / "ttim_choices.json").read_text())["nobody"]
    chosen["FORECAST_GATES"] = json.loads((folder / "forecast_gates.json").read_text())["nobody"]
    assert {name for name in vars(constants) if name.isupper()} - chosen.keys() == BY_DESIGN
    for name, value in chosen.items():
        assert getattr(constants if name.isupper() else TtimSettings(), name) == pytest.approx(
            value, abs=1e-4
        )
