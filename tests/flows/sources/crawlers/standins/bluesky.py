"""Bluesky, after its lexicons: a PDS that passes requests on, or with `is_pds` off the public host."""

import json
from datetime import datetime

from tests.flows.sources.crawlers.standins.server import SECRET, StandIn, is_shown, page_of
from tests.flows.sources.crawlers.standins.world import iso


def uri(post):
    return f"at://did:plc:{post.user}/app.bsky.feed.post/{post.id}"


class Bluesky(StandIn):
    is_pds = True
    search_cap = 10_000
    sessions = logins = 0
    # Where the account that logs in lives; None is here.
    home = None
    describes_others = False

    def expire_token(self):
        self.sessions += 1

    def throttle(self, end):
        headers = {"RateLimit-Remaining": 0, "RateLimit-Reset": int(end.timestamp())}
        return 429, {"error": "RateLimitExceeded"}, headers

    def profile(self, user):
        is_hidden = any(post.user == user and post.state == "hidden" for post in self.posts)
        labels = [{"val": "!no-unauthenticated"}] * is_hidden
        return {"did": f"did:plc:{user}", "handle": f"{user}.example", "labels": labels}

    def view(self, post):
        record, embed = {"text": post.text, "createdAt": iso(post.at)}, {}
        if post.parent:
            record["reply"] = {"parent": {"uri": uri(post.parent)}, "root": {"uri": uri(post.root)}}
        if post.quoted:
            record["embed"] = {"$type": "app.bsky.embed.record", "record": {"uri": uri(post.quoted)}}
            embed = {"embed": {"record": {"uri": uri(post.quoted), "author": self.profile(post.quoted.user)}}}
        if post.text.startswith("hello "):
            record["facets"] = [{"features": [{"did": "did:plc:" + post.text.split()[1][::-1]}]}]
        return {
            "uri": uri(post),
            "author": self.profile(post.user),
            "record": record,
            "indexedAt": iso(post.at),
            "likeCount": post.likes,
            "replyCount": self.count(post, "parent"),
            "repostCount": self.count(post, "reposted"),
            "quoteCount": self.count(post, "quoted"),
            **embed,
        }

    def item(self, post):
        if post.reposted:
            by = {"by": self.profile(post.user), "indexedAt": iso(post.at)}
            return {
                "post": self.view(post.reposted),
                "reason": {"$type": "app.bsky.feed.defs#reasonRepost", **by},
            }
        return {
            "post": self.view(post),
            **({"reply": {"parent": self.view(post.parent)}} if post.parent else {}),
        }

    def answer(self, request):
        method = request.path.rpartition(".")[2]
        if "com.atproto" in request.path:
            return self._account(method, request) if self.is_pds else (501, {"error": "MethodNotImplemented"})
        if not request.token and self.is_pds:
            return 401, {"error": "AuthMissing", "message": "Authentication Required"}
        if not request.token and method == "searchPosts":
            return 403, b"<html>Forbidden"
        if request.token and request.token != f"{SECRET}-{self.sessions}":
            return 400, {"error": "ExpiredToken", "message": "Token has expired"}
        if (
            any(len(values) > 25 for values in request.lists.values())
            or int(request.query.get("limit", 1)) > 100
        ):
            return 400, {"error": "InvalidRequest", "message": "too many"}
        return self._app(method, request.query, request.lists)

    def _account(self, method, request):
        if method == "describeRepo":
            if self.home and not self.describes_others:
                return 400, {"error": "RepoNotFound", "message": "Could not find repo"}
            return 200, {
                "didDoc": {"service": [{"id": "#atproto_pds", "serviceEndpoint": self.home or self.url}]}
            }
        if method == "createSession":
            self.logins += 1
            if json.loads(request.body)["password"] != SECRET:
                return 401, {
                    "error": "AuthenticationRequired",
                    "message": f"Invalid: {request.body.decode()}",
                }
        elif request.token != f"{SECRET}-refresh":
            return 400, {"error": "ExpiredToken"}
        return 200, {"accessJwt": f"{SECRET}-{self.sessions}", "refreshJwt": f"{SECRET}-refresh"}

    def _app(self, method, query, lists):
        def paged(key, items, spell):
            page, more = page_of([post for post in items if is_shown(post)], query.get("cursor"))
            return 200, {key: list(map(spell, page)), **({"cursor": more} if more else {})}

        posts = self.shown()
        post = next((post for post in posts if uri(post) == query.get("uri")), None)
        match method:
            case "searchPosts":
                since, until = (datetime.fromisoformat(query[key]) for key in ("since", "until"))
                found = [p for p in posts if since <= p.at < until and (p.is_opener or "#" in p.text)]
                return paged("posts", found[: self.search_cap], self.view)
            case "getAuthorFeed":
                own = [post for post in self.posts if f"{post.user}.example" == query["actor"]]
                unknown = 400, {"error": "InvalidRequest", "message": "Profile not found"}
                return paged("feed", [post for post in posts if post in own], self.item) if own else unknown
            case "getProfiles":
                return 200, {"profiles": [self.profile(did.rpartition(":")[2]) for did in lists["actors"]]}
            case "getPosts":
                return 200, {"posts": [self.view(post) for post in posts if uri(post) in lists["uris"]]}
            case "getRepostedBy":
                return paged("repostedBy", self.answers(post, "reposted"), lambda by: self.profile(by.user))
            case "getQuotes":
                return paged("posts", self.answers(post, "quoted"), self.view)
            case "getPostThread" if post:
                return 200, {"thread": self._thread(post, min(10, int(query.get("depth", 6))))}
        return 400, {"error": "NotFound"}

    def _thread(self, post, depth):
        if not is_shown(post):
            return {"$type": "app.bsky.feed.defs#blockedPost", "uri": uri(post), "blocked": True}
        replies = (
            [self._thread(reply, depth - 1) for reply in self.answers(post, "parent")] if depth else None
        )
        return {"post": self.view(post), **({} if replies is None else {"replies": replies})}
