"""X's recent search, which keeps a bill."""

from datetime import datetime, timedelta

from tests.flows.sources.crawlers.standins.server import PAGE, SECRET, StandIn, page_of
from tests.flows.sources.crawlers.standins.world import iso


def invalid(message):
    detail = "One or more parameters to your request was invalid."
    return 400, {"errors": [{"message": message}], "title": "Invalid Request", "detail": detail}


class X(StandIn):
    noun = "tweet"
    ignores_unknown = False
    page_size = PAGE
    # Tokens from before this many resets are refused.
    resets = 0

    def __init__(self, *arguments):
        super().__init__(*arguments)
        # Each result with the day on which it was sent, and the number of posts in all pages.
        self.bill, self.sent = [], 0

    def throttle(self, end):
        headers = {"x-rate-limit-remaining": 0, "x-rate-limit-reset": int(end.timestamp())}
        return 429, {"title": "Too Many Requests"}, headers

    def tweet(self, post):
        references = [{"type": kind, "id": str(target.id)} for kind, target in _references(post)]
        return {
            "id": str(post.id),
            "author_id": post.user,
            "created_at": iso(post.at),
            "text": post.text,
            "public_metrics": {"like_count": post.likes},
            **({f"referenced_{self.noun}s": references} if references else {}),
        }

    def answer(self, request):
        query, now = request.query, self.clock.now
        if request.token != SECRET:
            return 401, {"title": "Unauthorized", "detail": f"Unauthorized: {request.token[:-2]}"}
        unknown = [
            name for name in query if name.endswith(".fields") and name[:-7] not in (self.noun, "user")
        ]
        if unknown and not self.ignores_unknown:
            return invalid(f"The query parameter [{unknown[0]}] is not one of [query,{self.noun}.fields]")
        start, end = (datetime.fromisoformat(query[key]) for key in ("start_time", "end_time"))
        if start < now - timedelta(days=7):
            return invalid("Invalid 'start_time'. 'start_time' must be on or after a week ago")
        if end > now - timedelta(seconds=10):
            return invalid("'end_time' must be a minimum of 10 seconds prior to the request time.")
        if not 10 <= int(query["max_results"]) <= 100:
            return invalid("The `max_results` query parameter value is not between 10 and 100")
        stamp = f"{self.resets}{start:%d%H%M}{end:%d%H%M}"
        issued, _, offset = query.get("next_token", stamp).partition("-")
        if issued != stamp:
            return invalid("The `next_token` query parameter value is not valid")
        found = [post for post in self.shown() if start <= post.at < end]
        page, more = page_of(found, offset, min(self.page_size, int(query["max_results"])))
        others = {target for post in page for _, target in _references(post)}
        self.bill += [(post.id, now.date()) for post in page]
        self.sent += len({*page, *(() if unknown else others)})
        meta = {"meta": {"result_count": len(page), **({"next_token": f"{stamp}-{more}"} if more else {})}}
        if unknown:
            return 200, {"data": [{"id": str(post.id), "text": post.text} for post in page], **meta}
        hidden = {post.user for post in self.posts if post.state == "hidden"}
        users = {post.user for post in (*page, *others)}
        includes = {
            "users": [{"id": user, "username": user.title(), "protected": user in hidden} for user in users],
            f"{self.noun}s": list(map(self.tweet, others)),
        }
        return 200, ({"data": list(map(self.tweet, page)), "includes": includes} if page else {}) | meta


def _references(post):
    kinds = {"replied_to": post.parent, "quoted": post.quoted, "retweeted": post.reposted}
    return [(kind, target) for kind, target in kinds.items() if target]
