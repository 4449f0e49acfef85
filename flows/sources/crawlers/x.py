"""X: recent search, which reaches back seven days and bills for each post."""

from datetime import datetime, timedelta
from functools import partial

from data_contracts.errors import InputError, TransientError
from data_contracts.tables.snapshot import RECORDS
from flows.sources.crawlers import clock
from flows.sources.crawlers.bodies import Item, as_records, objects, one, part
from flows.sources.crawlers.client import RefusedError
from flows.sources.crawlers.service import Cursor, Page, Service, Shortfall, Target
from flows.sources.crawlers.span import Span, moments, stamp
from flows.sources.formats.x_v2 import FORMAT

_TOKEN = "X_BEARER_TOKEN"
# Less than the seven days, so that a start outlasts a few waits for the rate limit.
_REACH = timedelta(days=7) - timedelta(hours=1)
# An end must be ten seconds old by X's clock, and the day's last posts must be indexed.
_SETTLING = timedelta(minutes=1)
_SMALLEST_PAGE, _LARGEST_PAGE = 10, 100
# A post may bring along the one that it answers and the one that it quotes.
_MOST_A_RESULT = 3
_USERS = {"user.fields": "protected,public_metrics,username"}
# X's manual has the first spelling and its OpenAPI file the second.
_SPELLINGS = (
    {
        "tweet.fields": "author_id,conversation_id,created_at,entities,in_reply_to_user_id,note_tweet,"
        "public_metrics,referenced_tweets",
        "expansions": "author_id,referenced_tweets.id,referenced_tweets.id.author_id",
    },
    {
        "post.fields": "conversation_id,created_at,entities,note_post,public_metrics",
        "expansions": "author_id,in_reply_to_user_id,referenced_posts",
    },
)


class X(Service):
    is_billed = True
    _spelling = 0

    def targets(self) -> dict[str, Target]:
        return {f"search {query}": Target(partial(self._search, query)) for query in self.spec.queries}

    def take_secrets(self) -> None:
        self.client.token = self.client.secret(_TOKEN)
        self.client.access_hint = f"Put a valid bearer token in {_TOKEN}."

    def _search(self, query: str, span: Span, cursor: Cursor) -> Page:
        """Newest first. A token belongs to its `start` and `end`; `rest` is the end of what is left."""
        if not self.client.token:
            raise InputError(f"X's search needs a token. {self.client.access_hint}")
        clock.sleep((span.end + _SETTLING - clock.now()).total_seconds())
        end = datetime.fromisoformat(cursor.get("end", stamp(span.end)))
        rest = datetime.fromisoformat(cursor.get("rest", stamp(end)))
        token = cursor.get("token")
        start = datetime.fromisoformat(cursor["start"]) if token else _earliest(span)
        too_old = Shortfall(Span(span.first, start.date()), "recent search reaches back only seven days")
        shortfalls = [too_old] if start > span.start else []
        if start >= end:
            return Page(RECORDS.empty(), None, shortfalls)
        room = self.client.meter.room(_SMALLEST_PAGE * _MOST_A_RESULT)
        asked = {
            "query": query,
            "start_time": stamp(start, "seconds"),
            "end_time": stamp(end, "seconds"),
            "next_token": token,
            "max_results": int(min(_LARGEST_PAGE, room / _MOST_A_RESULT)),
        }
        try:
            body = self._page(asked)
        except RefusedError as error:
            # The token has expired, or the start has left the seven days. What is bought stays bought.
            if error.status != 400 or not (token or _earliest(span) - start > _SETTLING):
                raise
            return self._search(query, span, {"end": stamp(rest)})
        # An end is exclusive, and other posts may share the oldest one's second.
        times = moments(post.get("created_at") for post in objects(body.get("data", [])))
        rest = min([rest, *(time.replace(microsecond=0) + timedelta(seconds=1) for time in times)])
        token = body["meta"].get("next_token")
        following = {"start": stamp(start), "end": stamp(end), "rest": stamp(rest), "token": token}
        return Page(as_records([body], FORMAT), following if token else None, shortfalls)

    def _page(self, asked: Item) -> Item:
        """In the other spelling if the service refuses the first, or ignores it."""
        is_last = self._spelling == len(_SPELLINGS) - 1
        try:
            body = self._ask(asked | _USERS | _SPELLINGS[self._spelling])
            if is_last or all("created_at" in post for post in objects(body.get("data", []))):
                return body
        except RefusedError as error:
            if (
                is_last
                or error.status != 400
                or not ("tweet.fields" in str(error) or "expansions" in str(error))
            ):
                raise
        self._spelling += 1
        self.client.meter.room(asked["max_results"])
        return self._page(asked)

    def _ask(self, asked: Item) -> Item:
        body = one(self.client.get("/2/tweets/search/recent", asked).body)
        if not isinstance(body.get("meta"), dict):
            raise TransientError(
                f"{self.client.server} answered with errors only ({self.client.reason(body)})."
            )
        included = part(body, "includes")
        lists = body.get("data", []), included.get("tweets", []), included.get("posts", [])
        self.client.meter.add(posts=len({post.get("id") for posts in lists for post in objects(posts)}))
        return body


def _earliest(span: Span) -> datetime:
    return max(span.start, (clock.now() - _REACH).replace(microsecond=0))
