"""Array annotations for the modules that a question loads.

jaxtyping takes as long to import as a search takes, so they are its own only where it is already checking.
"""

import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING or "jaxtyping" in sys.modules:
    from jaxtyping import Bool, Float, Int, Shaped
else:

    class Shaped:
        def __class_getitem__(cls, array_and_axes):
            return array_and_axes[0]

    Bool = Float = Int = Shaped

__all__ = ["Bool", "Float", "Int", "Shaped"]
