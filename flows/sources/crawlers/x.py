"""X: recent search, which reaches back seven days."""

from datetime import UTC, datetime, timedelta
from functools import partial

from data_contracts.errors import InputError, TransientError
from data_contracts.settings.crawl import CrawlSettings
from data_contracts.tables.snapshot import RECORDS
from flows.sources.crawlers.client import Client, secret
from flows.sources.crawlers.walks import Cursor, Page, Shortfall, Span, Walk, as_records, objects
from flows.sources.formats.x_v2 import FORMAT

_TOKEN = "X_BEARER_TOKEN"
# Less than the seven days, since the start must stay inside them while a search waits on its rate limit.
_REACH = timedelta(days=7) - timedelta(hours=1)
_FIELDS = {
    "max_results": 100,
    "tweet.fields": "author_id,created_at,entities,in_reply_to_user_id,note_tweet,public_metrics,"
    "referenced_tweets",
    "user.fields": "protected,public_metrics,username",
    "expansions": "author_id,referenced_tweets.id,referenced_tweets.id.author_id",
}


def walks(spec: CrawlSettings, client: Client) -> dict[str, Walk]:
    client.token = secret(_TOKEN)
    client.access_hint = f"Put a valid bearer token in {_TOKEN}."
    return {f"search {query}": partial(_search, client, query) for query in spec.queries}


def _search(client: Client, query: str, span: Span, cursor: Cursor) -> Page:
    if not client.token:
        raise InputError(f"X's search needs a token. {client.access_hint}")
    earliest = datetime.now(UTC) - _REACH
    start = datetime.fromisoformat(cursor["start"]) if cursor else max(span.start, earliest)
    too_old = Shortfall(Span(span.first, start.date()), "recent search reaches back only seven days")
    shortfalls = [too_old] if start > span.start else []
    if start >= span.end:
        return Page(RECORDS.empty(), None, shortfalls)
    asked = {
        "query": query,
        "start_time": f"{start:%Y-%m-%dT%H:%M:%SZ}",
        "end_time": f"{span.end:%Y-%m-%dT%H:%M:%SZ}",
        "next_token": cursor.get("token"),
    }
    (body,) = objects([client.get("/2/tweets/search/recent", asked | _FIELDS).body])
    if not isinstance(body.get("meta"), dict):
        raise TransientError(f"{client.server} answered a search with errors only.")
    token = body["meta"].get("next_token")
    following = {"start": start.isoformat(), "token": token} if token else None
    return Page(as_records([body], FORMAT), following, shortfalls)
