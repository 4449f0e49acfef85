"""Which address gives what. Every route is a GET."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any, get_type_hints

from anyio import CapacityLimiter, to_thread
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from data_contracts.errors import InfluenceError, InputError
from flows import report
from flows.answers.shortlist import RENDERERS
from flows.app import commands, pages
from flows.app.guard import Admission, Guard
from flows.app.reading import KEPT_ANSWERS, Edition, Follower
from flows.report.parts import as_json
from flows.store.files import digest_of
from flows.store.store import Store

# Polars spreads each question over the cores, so more at once would only take more memory.
QUESTIONS_AT_ONCE = 6
_LARGEST_KEPT = 2**20
_JSON, _FILE = "application/json", "application/octet-stream"

# Takes an edition and a query, whose annotation says how to read the request.
Answerer = Callable[[Edition, Any], Any]

_PAGES: tuple[Answerer, ...] = (
    *(pages.community, pages.run, pages.leaders, pages.listing, pages.podium, pages.search, pages.person),
    *(pages.history, pages.posts, pages.ties, pages.shortlist, pages.subject, pages.digest, pages.status),
)
_COMMANDS: tuple[Answerer, ...] = (
    commands.top,
    commands.predict,
    commands.explain,
    commands.topics,
    commands.suspects,
)
# These also tell of a run that is under way.
_CHANGING = (pages.status, pages.digest)


def create_app(store: Store, admission: Admission) -> Starlette:
    follower, limiter = Follower(store), CapacityLimiter(QUESTIONS_AT_ONCE)

    def question(
        path: str, answerer: Answerer, encode: Callable[[Any], Any], media_type: str = _JSON
    ) -> Route:
        _, model, _ = get_type_hints(answerer).values()

        async def respond(request: Request) -> Response:
            query = model.of(request.query_params)

            def answer(edition: Edition) -> bytes:
                if (body := edition.kept.get((path, query))) is None:
                    body = encode(answerer(edition, query))
                    if len(edition.kept) >= KEPT_ANSWERS:
                        edition.kept.clear()
                    if answerer not in _CHANGING and len(body) <= _LARGEST_KEPT:
                        edition.kept[path, query] = body
                return body

            body, stamp = await to_thread.run_sync(follower.answer, answer, limiter=limiter)
            return Response(
                body, headers={"X-Run": stamp, "Cache-Control": "no-store"}, media_type=media_type
            )

        return Route(path, respond)

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        with follower.watching():
            yield

    tags = '<script src="app.js"></script>\n<script src="plotly.js"></script>'
    routes = [
        _file("/", report.page(f"{report.POLICY}; script-src 'self'; connect-src 'self'", tags), "text/html"),
        _file("/app.js", report.scripts("live"), "text/javascript"),
        _file("/plotly.js", report.chart_library(), "text/javascript"),
        *(question(f"/page/{each.__name__}", each, as_json) for each in _PAGES),
        *(question(f"/api/{each.__name__}", each, str.encode) for each in _COMMANDS),
        *(
            question(f"/shortlist{ending}", pages.shortlist_file, render, _FILE)
            for ending, render in RENDERERS.items()
        ),
    ]
    return Starlette(
        routes=routes,
        middleware=[Middleware(Guard, admission)],
        exception_handlers=dict.fromkeys((InfluenceError, HTTPException), _refuse),
        lifespan=lifespan,
    )


def _file(path: str, text: str, media_type: str) -> Route:
    content, headers = text.encode(), {"ETag": f'"{digest_of(text)}"', "Cache-Control": "no-cache"}

    async def respond(request: Request) -> Response:
        if request.headers.get("if-none-match") == headers["ETag"]:
            return Response(status_code=304, headers=headers)
        return Response(content, headers=headers, media_type=media_type)

    return Route(path, respond)


async def _refuse(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)
    return JSONResponse({"error": str(error)}, 400 if isinstance(error, InputError) else 503)
