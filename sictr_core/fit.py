"""The one fit of SICTR, from measures and fine topics to a `Model`. The stage and the evaluation share it."""

from itertools import islice
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy.sparse import csr_array

from data_contracts.errors import DivergedError
from data_contracts.settings.sictr import SictrSettings
from data_contracts.tables.sictr import SHORTLIST
from sictr_core.ctr import Content, Factors, Precisions, alternate, em_steps
from sictr_core.least_squares import solve_users
from sictr_core.measures import Measures, influence_matrix, strongest
from sictr_core.model import Choice
from sictr_core.prediction import Lexicon, Model

# V, θ and β are fitted on this many of the strongest users; Eq. 8 then serves the others.
FIT_USERS = 4_000
EM_ROUNDS = 6


class Inputs(NamedTuple):
    measures: Measures
    content: Content
    lexicon: Lexicon


class Solution(NamedTuple):
    """F has a row for each user in `order`, strongest first. U and `model` have the first `SHORTLIST`."""

    model: Model
    order: Int[np.ndarray, " ranked"]
    influence: csr_array
    factors: Factors


def fit(
    inputs: Inputs,
    settings: SictrSettings,
    choice: Choice,
    followers: Float[np.ndarray, " user"] | None = None,
    *,
    is_quick: bool = False,
) -> Solution:
    """`followers` date from collection, so they come in last: they shape F and U, but not V, θ or β.

    A quick fit takes θ and β as settled.
    """
    is_paper = settings.form == "paper"
    precisions = Precisions(settings.b or (0.01 if is_paper else 1.0), choice.lambda_u, choice.lambda_v)

    def targets(influence: csr_array) -> csr_array:
        return (influence > settings.threshold).astype(np.float32) if is_paper else influence

    influence = influence_matrix(inputs.measures, choice.engagement_weight)
    _, topics, content = fit_factors(targets(influence), inputs.content, precisions, is_quick)
    if followers is not None and not np.isnan(followers).all():
        influence = influence_matrix(inputs.measures, choice.engagement_weight, followers)
    order = strongest(influence)
    influence = influence[order]
    listed = influence[:SHORTLIST] if len(order) > SHORTLIST else influence
    users = solve_users(targets(listed), topics, precisions.b, precisions.lambda_u)
    model = Model(inputs.lexicon, content.beta, users, listed.toarray())
    return Solution(model, order, influence, Factors(users, topics, content))


def fit_factors(
    matrix: csr_array, content: Content, precisions: Precisions, is_quick: bool = False
) -> Factors:
    """`EM_ROUNDS` of the EM on the strongest users."""
    sample = matrix[strongest(matrix)[:FIT_USERS]].astype(np.float64)
    if is_quick:
        steps = (
            Factors(*pair, content) for pair in alternate(sample, content.theta, content.theta, precisions)
        )
    factors = next(islice(steps if is_quick else em_steps(sample, content, precisions), EM_ROUNDS - 1, None))
    if not np.isfinite(factors.topics).all():
        raise DivergedError("SICTR's factors are not finite. Raise sictr.lambda_u or sictr.lambda_v.")
    return factors
