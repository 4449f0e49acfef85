"""The one fit of SICTR, from measures and fine topics to a `Model`. The stage and the evaluation share it."""

from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy.sparse import csr_array

from data_contracts.errors import DivergedError
from data_contracts.settings.sictr import SictrSettings
from data_contracts.tables.sictr import SHORTLIST
from sictr_core.ctr import Content, Factors, Precisions, em_steps
from sictr_core.least_squares import solve_users
from sictr_core.measures import Measures, influence_matrix, strongest
from sictr_core.model import Choice
from sictr_core.prediction import Lexicon, Model, WordCredit

# V, θ and β are fitted on this many of the strongest users; Eq. 8 then serves everyone.
FIT_USERS = 4_000
EM_ROUNDS = 6


class Inputs(NamedTuple):
    """`credit` gives the word credit of some users, as users by words: everyone's would be too large."""

    measures: Measures
    content: Content
    lexicon: Lexicon
    credit: Callable[[Int[np.ndarray, " chosen"]], csr_array]


class Solution(NamedTuple):
    """F and U have a row for each user in `order`, strongest first. `model` has the first `SHORTLIST`."""

    model: Model
    order: Int[np.ndarray, " ranked"]
    influence: csr_array
    factors: Factors


def fit(
    inputs: Inputs,
    settings: SictrSettings,
    choice: Choice,
    followers: Float[np.ndarray, " user"] | None = None,
) -> Solution:
    """`followers` date from collection, so they come in last: they shape F and U, but not V, θ or β."""
    is_paper = settings.form == "paper"
    precisions = Precisions(settings.b or (0.01 if is_paper else 1.0), choice.lambda_u, choice.lambda_v)

    def targets(influence: csr_array) -> csr_array:
        return (influence > settings.threshold).astype(np.float32) if is_paper else influence

    influence = influence_matrix(inputs.measures, choice.engagement_weight)
    _, topics, content = fit_factors(targets(influence), inputs.content, precisions)
    if followers is not None and not np.isnan(followers).all():
        influence = influence_matrix(inputs.measures, choice.engagement_weight, followers)
    order = strongest(influence)
    influence = influence[order]
    users = solve_users(targets(influence), topics, precisions.b, precisions.lambda_u)
    credit = inputs.credit(order[:SHORTLIST]).tocsc().tocoo()
    model = Model(
        lexicon=inputs.lexicon,
        beta=content.beta,
        users=users[:SHORTLIST],
        influence=influence[:SHORTLIST].toarray(),
        credit=WordCredit(credit.col, credit.row, credit.data),
    )
    return Solution(model, order, influence, Factors(users, topics, content))


def fit_factors(matrix: csr_array, content: Content, precisions: Precisions) -> Factors:
    """`EM_ROUNDS` of the EM on the strongest users."""
    sample = matrix[strongest(matrix)[:FIT_USERS]].astype(np.float64)
    factors = next(islice(em_steps(sample, content, precisions), EM_ROUNDS - 1, None))
    if not np.isfinite(factors.topics).all():
        raise DivergedError("SICTR's factors are not finite. Raise sictr.lambda_u or sictr.lambda_v.")
    return factors
