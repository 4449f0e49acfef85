"""The pipeline as Prefect flows. Importing this package comes before any import of Prefect."""

import os
from pathlib import Path

# Prefect reports usage unless these are set before it is imported.
os.environ["DO_NOT_TRACK"] = "1"
os.environ["PREFECT_SERVER_ANALYTICS_ENABLED"] = "false"
os.environ["PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY"] = "false"


def has_server() -> bool:
    """Whether Prefect's own settings, from its environment variables, profile or files, name a server."""
    # Importing Prefect takes over a second and takes over logging, so it is asked only if it has a source.
    files = ("~/.prefect/profiles.toml", "prefect.toml", "pyproject.toml", ".env")
    variables = {"PREFECT_API_URL", "PREFECT_HOME", "PREFECT_PROFILE", "PREFECT_PROFILES_PATH"}
    if variables.isdisjoint(os.environ) and not any(Path(file).expanduser().exists() for file in files):
        return False
    from prefect.settings import get_current_settings

    return get_current_settings().api.url is not None
