"""Who may ask. The pages quote posts and name people, so by default only this machine's own browser may."""

import re
import socket
from base64 import b64decode
from collections.abc import Collection
from hmac import compare_digest
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import NamedTuple, Self

from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from data_contracts.errors import InputError

TOKEN_VARIABLE = "INFLUENCE_APP_TOKEN"
SHORTEST_TOKEN = 16
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d+)?")
_HEADERS = [
    (b"x-content-type-options", b"nosniff"),
    (b"content-security-policy", b"frame-ancestors 'none'"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"referrer-policy", b"no-referrer"),
]


def _address(name: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(name)
    except ValueError:
        return None


def _is_local(name: str) -> bool:
    address = _address(name)
    return address.is_loopback if address else name == "localhost"


class Admission(NamedTuple):
    """`names` are those by which others reach the server, and are None if nobody else can."""

    names: frozenset[str] | None = None
    token: str | None = None

    @classmethod
    def of(cls, host: str, names: Collection[str], token: str | None) -> Self:
        token = (token or "").strip() or None
        is_private = _is_local(host) and not names
        if len(token or "") < SHORTEST_TOKEN and (token or not is_private):
            raise InputError(
                f"{'The token is too short' if token else 'Serving other machines needs a token'}. "
                f"Set {TOKEN_VARIABLE} to a secret of {SHORTEST_TOKEN} characters or more."
            )
        known = (name.lower() for name in (host, socket.gethostname(), *names))
        return cls(None if is_private else frozenset(known), token)

    def refusal(self, path: str, headers: Headers) -> Response | None:
        # A site can point its own name at this machine, but cannot make a browser send another name.
        host = _HOST.fullmatch(headers.get("host", "").lower())
        name = (host[1] or host[2]) if host else ""
        if not (_is_local(name) or (self.names and (name in self.names or _address(name)))):
            return JSONResponse({"error": "The server does not go by that name. See --allow-host."}, 400)
        if path != "/" and headers.get("sec-fetch-site", "none") not in ("none", "same-origin"):
            return JSONResponse({"error": "Other sites' pages may not ask this server."}, 403)
        if self.token and not compare_digest(_offered(headers), self.token.encode()):
            advice = "Give the token as the password, with any user name, or as a bearer token."
            return JSONResponse(
                {"error": advice}, 401, {"WWW-Authenticate": 'Basic realm="influence", charset="UTF-8"'}
            )
        return None


def _offered(headers: Headers) -> bytes:
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return credentials.strip().encode("latin-1")
    try:
        return b64decode(credentials).partition(b":")[2] if scheme.lower() == "basic" else b""
    except ValueError:
        return b""


class Guard:
    def __init__(self, app: ASGIApp, admission: Admission) -> None:
        self.app, self.admission = app, admission

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        refusal = (
            self.admission.refusal(scope["path"], Headers(scope=scope)) if scope["type"] == "http" else None
        )
        await (refusal or self.app)(scope, receive, send_guarded)
