"""The modules that commands need and `--help` does not. They load when a command first names one."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import TYPE_CHECKING


@contextmanager
def uncollected() -> Iterator[None]:
    """For imports and short answers. What they make lives to the end, so collecting only costs time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        if was_on:
            gc.enable()


if TYPE_CHECKING:
    from flows import api as api
    from flows.cli import output as output
    from flows.cli import quoting as quoting
else:

    @uncollected()
    def __getattr__(name: str) -> ModuleType:
        if name == "api":
            import flows.api as module
        elif name == "output":
            import flows.cli.output as module
        elif name == "quoting":
            import flows.cli.quoting as module
        else:
            raise AttributeError(name)
        globals()[name] = module
        return module
