"""The modules that commands need and `--help` does not. They load when a command first names one."""

from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from flows import api as api
    from flows.cli import output as output
    from flows.cli import quoting as quoting
else:

    def __getattr__(name: str) -> ModuleType:
        if name not in ("api", "output", "quoting"):
            raise AttributeError(name)
        from flows import api
        from flows.cli import output, quoting

        return {"api": api, "output": output, "quoting": quoting}[name]
