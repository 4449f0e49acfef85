"""The pipeline as Prefect flows. Prefect is imported only within `without_telemetry`, and only if needed."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from data_contracts.settings import RunSettings
from flows.engine.runner import Runner
from flows.environment import temporary_environment
from flows.store.store import Store

NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
}
_CONSOLE_LEVEL = "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL"
_SETTINGS_VARIABLES = {"PREFECT_API_URL", "PREFECT_HOME", "PREFECT_PROFILE", "PREFECT_PROFILES_PATH"}
# The files that Prefect reads, each with what it must hold to concern Prefect.
_SETTINGS_FILES = {
    "~/.prefect/profiles.toml": b"",
    "prefect.toml": b"",
    "pyproject.toml": b"tool.prefect",
    ".env": b"prefect_",
}


def without_telemetry(**variables: str) -> AbstractContextManager[None]:
    return temporary_environment(**NO_TELEMETRY, **variables)


def has_server() -> bool:
    """Whether Prefect's own settings, from its environment variables, profile or files, name a server."""

    def is_for_prefect(file: str) -> bool:
        with suppress(OSError, RuntimeError):
            return _SETTINGS_FILES[file] in Path(file).expanduser().read_bytes().lower()
        return False

    # Importing Prefect takes over a second and takes over logging, so it is asked only if it has a source.
    if _SETTINGS_VARIABLES.isdisjoint(os.environ) and not any(map(is_for_prefect, _SETTINGS_FILES)):
        return False
    from prefect.settings import get_current_settings

    return get_current_settings().api.url is not None


def orchestrate(store: Store, name: str, settings: RunSettings, pipeline: Callable[[Runner], None]) -> None:
    """Run `pipeline` as a flow, or directly where Prefect would take ten seconds to show nobody anything."""
    # The server gets the log. Here, Prefect's lines and tracebacks would bury our progress and errors.
    with without_telemetry(**{_CONSOLE_LEVEL: os.environ.get(_CONSOLE_LEVEL, "CRITICAL")}):
        if settings.orchestrator == "prefect" or has_server():
            from flows.orchestration.flow import run_as_flow

            run_as_flow(store, name, settings, pipeline)
        else:
            pipeline(Runner(settings))
