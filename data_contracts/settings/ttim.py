"""The `[ttim]` settings."""

from typing import Literal

from pydantic import Field

from data_contracts.settings.section import Section

Pooling = Literal["max", "mean", "sum"]


class TtimSettings(Section):
    objective: Literal["log", "paper"] = Field(
        "log", description="`paper` is Eq. 9 as printed, which collapses onto a few users."
    )
    zeta1: float = Field(
        0.25, ge=0, description="ζ₁: what a post is worth beside an answer, until likes teach otherwise."
    )
    zeta2: float = Field(0.1, ge=0, description="ζ₂: the penalty on change from one interval to the next.")
    readers: float = Field(
        16.0, ge=0, description="Acts that a bystander in a thread stands for; 0 leaves silent readers out."
    )
    layers: int = Field(1, ge=0, description="Attention layers; 0 is the ablation without attention.")
    neighbours: int = Field(5, ge=1, description="A user's strongest ties, which each layer attends to.")
    lstm: bool = Field(True, description="`false` is the ablation whose LSTM keeps no state.")
    hidden: int = Field(8, ge=1, le=256, description="P: width of the attention layers and the LSTM.")
    pooling: Pooling = Field("mean", description="How the LSTM's P outputs become one.")
    steps: int = Field(200, ge=1, description="Most training steps of a fit; a night takes a tenth.")
    learning_rate: float = Field(0.01, gt=0, description="Adam's step size.")
    window: int = Field(3, ge=2, description="Intervals that a nightly fit looks at.")
