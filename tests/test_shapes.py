"""Pytest checks the cores' jaxtyping annotations on every call; see `addopts` in pyproject.toml."""

import numpy as np
import pytest
from jaxtyping import TypeCheckError

from ttim_core.reward import vouched_posts


def test_a_shape_that_numpy_would_broadcast_is_refused():
    assert vouched_posts(np.ones(3), np.ones(3)).shape == (3,)
    with pytest.raises(TypeCheckError, match="audience"):
        vouched_posts(np.ones(3), np.ones(1))
