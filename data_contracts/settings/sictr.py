"""The `[sictr]` settings. One that is left unset is chosen from the data."""

from typing import Literal

from pydantic import Field

from data_contracts.settings.section import Section

TopicModelName = Literal["btm", "wntm", "lda"]


class SictrSettings(Section):
    form: Literal["extended", "paper"] = Field(
        "extended", description="`paper` fits a binary F with b = 0.01, and predicts by Eq. 14 alone."
    )
    topics: int | None = Field(
        None, ge=1, le=500, description="Fine topics; unset, up to 100 by corpus size."
    )
    factors: int | None = Field(None, ge=1, le=200, description="K; unset, a quarter of the fine topics.")
    first_round: TopicModelName = Field("btm", description="The topic model that finds the fine topics.")
    second_round: TopicModelName = Field("btm", description="The topic model that gives θ and β.")
    membership: float = Field(0.1, gt=0, lt=1, description="A post belongs to each topic above this share.")
    threshold: float = Field(0.3, gt=0, lt=1, description="F above this counts as influential.")
    half_life_days: float = Field(730, gt=0, description="Age at which posts and engagement count half.")
    window: int = Field(3, ge=1, description="Intervals that a nightly fit looks at, at least.")
    engagement_weight: float | None = Field(
        None, gt=0, description="Engagement's weight in F, where each other measure has 1; unset, validated."
    )
    b: float | None = Field(None, gt=0, le=1, description="Confidence in a zero of F; unset, the form's own.")
    lambda_u: float | None = Field(None, ge=1e-6, description="λ_u of Eq. 7; unset, validated.")
    lambda_v: float | None = Field(None, ge=1e-6, description="λ_v of Eq. 7; unset, validated.")
    nearest_weight: float | None = Field(
        None, ge=0, le=1, description="Weight of the nearest topics beside Eq. 14; unset, validated."
    )
    word_weight: float | None = Field(
        None, ge=0, le=1, description="Part of a prediction that rests on word evidence; unset, validated."
    )
    recency_days: float | None = Field(
        None, gt=0, description="Days of silence that halve a person's prediction; unset, validated."
    )
    encoder: str | None = Field(
        None, min_length=1, description="A pretrained model for `predict`: its name on the hub, or a folder."
    )

    @property
    def is_blend_fixed(self) -> bool:
        """Whether a prediction has SICTR's own three parts, at the given weights, and nothing else."""
        return self.form == "paper" or (self.nearest_weight, self.word_weight) != (None, None)
