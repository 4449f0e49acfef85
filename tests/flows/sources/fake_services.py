"""Mastodon, Bluesky and X on loopback, as their documentation describes them, with faults to order."""

import json
import threading
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

from flows.sources.crawlers.walks import stamp

TODAY = datetime.now(UTC).date()
SECRET = "s3cret-t0ken"
PAGE = 7
_SUBJECTS = ["hops malt yeast barley lager brewing", "goal striker league referee penalty keeper"]


def day(ago):
    return TODAY - timedelta(days=ago)


@dataclass
class Post:
    id: int
    user: str
    at: datetime
    text: str
    parent: "Post | None" = None
    is_public: bool = True
    likes: int = 0


def community(days=5, a_day=6):
    """Posts of the last `days` whole days, oldest first. Every third answers the one before."""
    posts = []
    for ago in range(days, 0, -1):
        for n in range(a_day):
            at = datetime.combine(day(ago), time(), UTC) + timedelta(days=1) * (n // 2 * 2) / (a_day - 1.99)
            parent = posts[-1] if n % 3 == 2 else None
            posts.append(
                Post(
                    1000 + len(posts),
                    f"user{len(posts) % 5}",
                    at.replace(microsecond=0),
                    _SUBJECTS[n % 2],
                    parent,
                )
            )
    return posts


def status(post):
    def account(user):
        return {
            "id": f"id-{user}",
            "acct": user,
            "url": f"https://town.example/@{user}",
            "followers_count": 3,
        }

    return {
        "id": str(post.id),
        "uri": f"https://town.example/users/{post.user}/statuses/{post.id}",
        "created_at": stamp(post.at),
        "account": account(post.user),
        "content": f"<p>{post.text}</p>",
        "visibility": "public" if post.is_public else "unlisted",
        "in_reply_to_id": post.parent and str(post.parent.id),
        "in_reply_to_account_id": post.parent and f"id-{post.parent.user}",
        "mentions": [account(post.parent.user)] if post.parent else [],
        "favourites_count": post.likes,
    }


def view(post):
    def uri(post):
        return f"at://did:plc:{post.user}/app.bsky.feed.post/{post.id}"

    reply = {"reply": {"parent": {"uri": uri(post.parent)}}} if post.parent else {}
    labels = [] if post.is_public else [{"val": "!no-unauthenticated"}]
    return {
        "uri": uri(post),
        "author": {"did": f"did:plc:{post.user}", "handle": f"{post.user}.example", "labels": labels},
        "record": {"text": post.text, "createdAt": stamp(post.at), **reply},
        "indexedAt": stamp(post.at),
        "likeCount": post.likes,
    }


def tweet_page(posts):
    def tweet(post):
        reply = (
            {"referenced_tweets": [{"type": "replied_to", "id": str(post.parent.id)}]} if post.parent else {}
        )
        author = post.user if post.is_public else "locked"
        metrics = {"like_count": post.likes}
        return {
            "id": str(post.id),
            "author_id": author,
            "created_at": stamp(post.at),
            "text": post.text,
            "public_metrics": metrics,
            **reply,
        }

    users = [{"id": user, "username": user.title()} for user in {post.user for post in posts}]
    includes = {
        "users": [*users, {"id": "locked", "username": "Locked", "protected": True}],
        "tweets": [tweet(post.parent) for post in posts if post.parent],
    }
    return {"data": [tweet(post) for post in posts], "includes": includes} if posts else {}


class Service:
    """`faults` maps a request's number to (status, body, headers), or to a function to call first."""

    def __init__(self, posts):
        self.posts, self.faults, self.requests = posts, {}, []
        self.search_cap = 10_000
        self.next_host = None
        self.sessions = self.logins = 0
        self.needs_token = False
        service = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                code, body, headers = service.answer(self)
                data = body if isinstance(body, bytes) else json.dumps(body).encode()
                self.send_response(code)
                for name, value in {"Content-Length": len(data), **headers}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(data)

            def do_POST(self):
                self.do_GET()

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.server.handle_error = lambda *_: None  # a killed client hangs up
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.server.shutdown()
        self.server.server_close()

    def expire_token(self):
        self.sessions += 1

    def answer(self, request):
        url = urlsplit(request.path)
        path, query = unquote(url.path), dict(parse_qsl(url.query))
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        body = request.rfile.read(int(request.headers.get("Content-Length", 0)))
        self.requests.append((path, query, token))
        fault = self.faults.get(len(self.requests))
        if answer := fault() if callable(fault) else fault:
            return answer
        newest_first = sorted(self.posts, key=lambda post: (post.at, post.id), reverse=True)
        if path.startswith("/xrpc/"):
            return *self._bluesky(path.rpartition(".")[2], query, token, body, newest_first), {}
        if token != SECRET and (token or self.needs_token or path.startswith("/2/")):
            return 401, {"error": f"invalid token {token}"}, {}
        if path.startswith("/2/"):
            return *self._x(query, newest_first), {}
        return self._mastodon(path.split("/")[3:], query, newest_first)

    def _mastodon(self, route, query, posts):
        def listed(post):
            return status(post) | {"replies_count": sum(other.parent is post for other in posts)}

        if route == ["accounts", "lookup"]:
            is_known = any(post.user == query["acct"] for post in posts)
            return (
                (200, {"id": f"id-{query['acct']}"}, {})
                if is_known
                else (404, {"error": "Record not found"}, {})
            )
        if route[0] == "statuses":
            root = next((post for post in posts if str(post.id) == route[1]), None)
            replies = [listed(post) for post in posts if post.parent is root][:60]
            context = {"ancestors": [], "descendants": replies}
            return (200, context if route[2:] else listed(root), {}) if root else (404, {}, {})
        posts_listed = [
            post
            for post in posts
            if (post.parent is None if route[0] == "timelines" else f"id-{post.user}" == route[1])
            and post.id < int(query.get("max_id", 10**20))
        ][:PAGE]
        base = f"{self.next_host or self.url}/api/v1/{'/'.join(route)}"
        link = {"Link": f'<{base}?max_id={posts_listed[-1].id}>; rel="next"'} if posts_listed else {}
        return 200, [listed(post) for post in posts_listed], link

    def _bluesky(self, method, query, token, body, posts):
        if method.endswith("Session"):
            is_login = method == "createSession"
            if (json.loads(body)["password"] != SECRET) if is_login else (token != f"{SECRET}-refresh"):
                return 401, {"error": "AuthenticationRequired"}
            self.logins += is_login
            return 200, {"accessJwt": f"{SECRET}-{self.sessions}", "refreshJwt": f"{SECRET}-refresh"}
        if token and token != f"{SECRET}-{self.sessions}":
            return 400, {"error": "ExpiredToken"}
        if method == "searchPosts":
            if not token:
                return 403, {}
            page, more = _page(
                _between(posts, query["since"], query["until"])[: self.search_cap], query.get("cursor")
            )
            return 200, {"posts": [view(post) for post in page], **({"cursor": more} if more else {})}
        own = [post for post in posts if f"{post.user}.example" == query["actor"]]
        if not own:
            return 400, {"error": "InvalidRequest", "message": "Profile not found"}
        page, more = _page(own, query.get("cursor"))
        return 200, {"feed": [{"post": view(post)} for post in page], **({"cursor": more} if more else {})}

    def _x(self, query, posts):
        if datetime.fromisoformat(query["start_time"]) < datetime.now(UTC) - timedelta(days=7):
            return 400, {"title": "Invalid Request"}
        page, more = _page(_between(posts, query["start_time"], query["end_time"]), query.get("next_token"))
        return 200, {
            **tweet_page(page),
            "meta": {"result_count": len(page), **({"next_token": more} if more else {})},
        }


def _between(posts, start, end):
    return [post for post in posts if datetime.fromisoformat(start) <= post.at < datetime.fromisoformat(end)]


def _page(posts, cursor):
    start = int(cursor or 0)
    return posts[start : start + PAGE], str(start + PAGE) if start + PAGE < len(posts) else None
