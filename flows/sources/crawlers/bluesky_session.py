"""Logs in to Bluesky. The password goes only to a server that holds the account."""

from typing import Any
from urllib.parse import urlsplit

from data_contracts.errors import InputError, TransientError
from data_contracts.settings import CrawlSettings
from flows.sources.crawlers.bodies import objects, one, part
from flows.sources.crawlers.client import Client, RefusedError

_IDENTIFIER, _PASSWORD = "BLUESKY_IDENTIFIER", "BLUESKY_PASSWORD"
# The servers behind the usual one, and the handles that it gives out.
_USUAL_HOSTS, _USUAL_HANDLES = ".host.bsky.network", ".bsky.social"


class Session:
    """Tokens live in memory only. Logins are rationed, so a token is refreshed and a refusal remembered."""

    def __init__(self, client: Client, spec: CrawlSettings) -> None:
        self._client, self._spec = client, spec
        self._refresh_token: str | None = None
        self._refusal: InputError | None = None
        client.access_hint = f"Put a handle in {_IDENTIFIER} and a valid app password in {_PASSWORD}."

    def renew(self) -> None:
        if self._refresh_token:
            try:
                return self._open("refreshSession", self._refresh_token)
            except RefusedError:
                pass  # it has expired too
        if not self._refusal:
            try:
                return self._log_in()
            except InputError as refusal:
                # A plain error, so that no caller takes it for the service's word on a target.
                self._refusal = InputError(str(refusal))
        raise self._refusal

    def _log_in(self) -> None:
        identifier, password = map(self._client.secret, (_IDENTIFIER, _PASSWORD))
        if not identifier or not password:
            raise InputError(f"{self._client.server} needs a login. {self._client.access_hint}")
        if "@" not in identifier.lstrip("@"):
            self._client.secrets.discard(identifier)  # a handle is public, and shares words with servers
            identifier = identifier.lstrip("@")
            self._require_account(identifier)
        elif not self._spec.url:
            raise InputError(
                f"An address does not show which server has the account. Put its handle in {_IDENTIFIER}."
            )
        self._open("createSession", None, json={"identifier": identifier, "password": password})

    def _require_account(self, handle: str) -> None:
        if self._spec.is_usual_server and handle.lower().endswith(_USUAL_HANDLES):
            return
        server = self._client.server
        try:
            path = "/xrpc/com.atproto.repo.describeRepo"
            described = one(self._client.request("GET", path, None, params={"repo": handle}).body)
            services = objects(part(described, "didDoc").get("service", []))
            homes = [
                str(s.get("serviceEndpoint")) for s in services if str(s.get("id")).endswith("#atproto_pds")
            ]
            # The usual server may also describe accounts that live elsewhere.
            if not self._spec.is_usual_server or any(home == server or _is_usual(home) for home in homes):
                return
            why = "its server is " + self._client.withheld(" ".join(homes) or "unknown")
        except RefusedError as error:
            if error.status < 400:
                raise
            why = str(error).removesuffix(self._client.access_hint).strip(" .")
        raise InputError(
            f"The password was not sent, since {server} does not hold the account in {_IDENTIFIER}: {why}. "
            "Set url to the account's own server (its PDS)."
        )

    def _open(self, method: str, token: str | None, **content: Any) -> None:
        body = one(self._client.request("POST", f"/xrpc/com.atproto.server.{method}", token, **content).body)
        tokens = [body.get("accessJwt"), body.get("refreshJwt")]
        if not all(isinstance(token, str) and token.isascii() and token.isprintable() for token in tokens):
            raise TransientError(f"{self._client.server} answered a login without tokens.")
        self._client.secrets.update(map(str, tokens))
        self._client.token, self._refresh_token = tokens


def _is_usual(endpoint: str) -> bool:
    try:
        return (urlsplit(endpoint).hostname or "").endswith(_USUAL_HOSTS)
    except ValueError:
        return False
