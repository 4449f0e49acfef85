"""Mastodon, after its controllers and `Status::ThreadingConcern`."""

from tests.flows.sources.crawlers.standins.server import PAGE, SECRET, StandIn, is_shown
from tests.flows.sources.crawlers.standins.world import iso

WEB = "town.example"


class Mastodon(StandIn):
    domain = WEB
    # Only a token that belongs to a user lifts a context's limits. An application's does not.
    is_users_token = True

    def throttle(self, end):
        return (
            429,
            {"error": "Too many requests"},
            {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": iso(end)},
        )

    def account(self, user):
        name, _, host = user.partition("@")
        return {
            "id": f"id-{user}",
            "acct": user,
            "url": f"https://{host or WEB}/@{name}",
            "followers_count": 3,
        }

    def status(self, post):
        quote = post.quoted and {"state": "accepted", "quoted_status": self.status(post.quoted)}
        return {
            "id": str(post.id),
            "uri": f"https://{WEB}/users/{post.user}/statuses/{post.id}" + "/activity" * bool(post.reposted),
            "created_at": iso(post.at),
            "account": self.account(post.user),
            "content": "" if post.reposted else f"<p>{post.text}</p>",
            "visibility": "public" if post.state == "public" else "unlisted",
            "in_reply_to_id": post.parent and str(post.parent.id),
            "in_reply_to_account_id": post.parent and f"id-{post.parent.user}",
            "mentions": [self.account(post.parent.user)] if post.parent else [],
            "reblog": post.reposted and self.status(post.reposted),
            "quote": quote,
            "favourites_count": post.likes,
            "replies_count": self.count(post, "parent"),
            "reblogs_count": self.count(post, "reposted"),
            "quotes_count": self.count(post, "quoted"),
        }

    def answer(self, request):
        if request.token != SECRET and (request.token or self.needs_token):
            return 401, {"error": f"The access token {request.token} is invalid"}
        posts, missing = self.shown(), (404, {"error": "Record not found"})
        match request.path.split("/")[3:]:
            case ["instance"]:
                return 200, {"domain": self.domain}
            case ["accounts", "lookup"]:
                is_known = any(post.user == request.query["acct"] for post in posts)
                return (200, self.account(request.query["acct"])) if is_known else missing
            case ["accounts", account, "statuses"]:
                return self._paged(request, [post for post in posts if f"id-{post.user}" == account])
            case ["timelines", "tag", _]:
                return self._paged(request, [post for post in posts if post.is_opener or "#" in post.text])
            case ["statuses"]:
                if len(request.lists["id[]"]) > 20:
                    return 422, {"error": "Mastodon::ValidationError"}
                return 200, [self.status(post) for post in posts if str(post.id) in request.lists["id[]"]]
            case ["statuses", ref, *route] if found := [post for post in posts if str(post.id) == ref]:
                return self._of_status(request, found[0], *route)
        return missing

    def _of_status(self, request, post, route=None):
        is_user = request.token and self.is_users_token
        if route == "context":
            limit, depth = (4096, 10**6) if is_user else (60, 20)
            below = self._descendants(post, depth)[:limit]  # the limit comes before the filter
            above = [post := post.parent for _ in range(40) if post.parent][::-1]
            parts = {"ancestors": above, "descendants": below}
            return 200, {key: [self.status(p) for p in some if is_shown(p)] for key, some in parts.items()}
        if route == "reblogged_by":
            return self._paged(
                request, self.answers(post, "reposted"), lambda boost: self.account(boost.user)
            )
        if route == "quotes":
            denied = 401, {"error": "The access token is invalid"}
            return self._paged(request, self.answers(post, "quoted")) if request.token else denied
        return 200, self.status(post)

    def _descendants(self, post, depth):
        replies = sorted(self.answers(post, "parent"), key=lambda reply: reply.id) if depth else []
        return [below for reply in replies for below in (reply, *self._descendants(reply, depth - 1))]

    def _paged(self, request, posts, spell=None):
        older = [p for p in posts if is_shown(p) and p.id < int(request.query.get("max_id", 10**20))]
        page = sorted(older, key=lambda post: -post.id)[:PAGE]
        has_next = len(page) == PAGE if request.path.endswith(("_by", "quotes")) else page
        link = self.link(request, max_id=page[-1].id) if has_next else {}
        return 200, list(map(spell or self.status, page)), link
