"""A service on loopback, with a quota and with faults to order."""

import json
import threading
from datetime import timedelta
from email.utils import format_datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qs, unquote, urlsplit

SECRET = "s3cret-t0ken"
PAGE = 7


class Request(NamedTuple):
    path: str
    query: dict
    lists: dict
    headers: dict
    body: bytes

    @property
    def token(self):
        return self.headers.get("authorization", "").removeprefix("Bearer ")


class StandIn:
    """`faults` maps a request's number to (status, body, headers), or to a function to call first.

    `fault` is asked about every request, and `quota` is how many are answered in five minutes.
    """

    def __init__(self, posts, clock):
        self.posts, self.clock = posts, clock
        self.faults, self.requests, self.fault = {}, [], lambda request: None
        self.quota, self.throttled, self._window = None, 0, (clock.now.replace(year=2000, day=1), 0)
        self.next_host, self.needs_token = None, False
        service = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                url = urlsplit(self.path)
                lists = parse_qs(url.query)
                request = Request(
                    unquote(url.path),
                    {name: values[0] for name, values in lists.items()},
                    lists,
                    {name.lower(): value for name, value in self.headers.items()},
                    self.rfile.read(int(self.headers.get("Content-Length", 0))),
                )
                code, body, *headers = service._answer(request)
                data = body if isinstance(body, bytes) else json.dumps(body).encode()
                self.send_response_only(code)
                usual = {"Content-Length": len(data), "Date": format_datetime(clock.now, usegmt=True)}
                for name, value in (usual | dict(*headers)).items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(data)

            def do_POST(self):
                self.do_GET()

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.server.handle_error = lambda *_: None  # a killed client hangs up
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.server.shutdown()
        self.server.server_close()

    def _answer(self, request):
        self.requests.append(request)
        fault = self.faults.get(len(self.requests))
        if answer := (fault() if callable(fault) else fault) or self.fault(request):
            return answer
        end, used = self._window
        self._window = end, used = (
            (end, used + 1)
            if self.clock.now < end
            else (self.clock.now.replace(microsecond=0) + timedelta(minutes=5), 1)
        )
        if self.quota and used > self.quota:
            self.throttled += 1
            return self.throttle(end)
        return self.answer(request)

    def asked(self, ending):
        return [request for request in self.requests if request.path.endswith(ending)]

    def written(self):
        """Newest first, all that exists by now."""
        return sorted((p for p in self.posts if p.at <= self.clock.now), key=lambda post: -post.id)

    def shown(self):
        return [post for post in self.written() if is_shown(post)]

    def answers(self, post, relation):
        return [p for p in self.posts if getattr(p, relation) is post and p.at <= self.clock.now][::-1]

    def count(self, post, relation):
        return sum(answer.state != "private" for answer in self.answers(post, relation))

    def link(self, request, **query):
        words = "&".join(f"{name}={value}" for name, value in query.items())
        return {"Link": f'<{self.next_host or self.url}{request.path}?{words}>; rel="next"'}


def is_shown(post):
    return post.state in ("public", "hidden")


def page_of(items, cursor, size=PAGE):
    start = int(cursor or 0)
    return items[start : start + size], str(start + size) if start + size < len(items) else None


def user_id(user):
    return int.from_bytes(user.encode(), "big")


def user_name(id):
    return int(id).to_bytes(8, "big").lstrip(b"\0").decode()
