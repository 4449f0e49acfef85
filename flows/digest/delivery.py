"""Sends Markdown to e-mail or chat, through Apprise. Its URLs are secrets, and appear in no message."""

import os

from apprise import Apprise, AppriseAsset, NotifyFormat, NotifyType
from apprise import logger as apprise_logger

from data_contracts.errors import InputError, TransientError
from data_contracts.settings.notify import NotifySettings

_SECONDS = 120


def deliver(settings: NotifySettings, markdown: str, *, is_failure: bool = False) -> None:
    """Its first line is the title. Tries every destination, and then raises for the first that failed."""
    title, _, body = markdown.removeprefix("# ").partition("\n\n")
    if not settings.to:
        raise InputError("There is nowhere to send it. Name a variable in the setting notify.to.")
    apprise_logger.propagate = False  # its lines can quote a URL
    faults: list[Exception] = []
    for variable in settings.to:
        # Without an image, no message points at Apprise's own site.
        asset = AppriseAsset(
            app_id="influence", app_desc="influence", app_url="", image_url_mask=None, image_url_logo=None
        )
        services, urls = Apprise(asset=asset), os.environ.get(variable, "").split()
        kind = NotifyType.FAILURE if is_failure else NotifyType.INFO
        if not urls:
            faults.append(InputError(f"{variable}, which notify.to names, is not set."))
        elif not all(map(services.add, urls)):
            faults.append(InputError(f"{variable} holds something that is not an Apprise URL."))
        elif not services.notify(body, title, kind, NotifyFormat.MARKDOWN, timeout=_SECONDS):
            faults.append(TransientError(f"A service in {variable} did not take the message."))
    if faults:
        raise faults[0]
