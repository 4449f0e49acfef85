"""Discourse, after `PostsController`: the present list of posts, or with `has_window` the older one."""

import math

from tests.flows.sources.crawlers.standins.server import SECRET, StandIn, is_shown, user_id
from tests.flows.sources.crawlers.standins.world import iso

OPEN, STAFF = 1, 2


class Discourse(StandIn):
    """Here a "hidden" post lies in a category that only a key shows, and a "private" one is a message."""

    has_window = False

    def throttle(self, end):
        return 429, b"Slow down", {"Retry-After": math.ceil((end - self.clock.now).total_seconds())}

    def numbered(self):
        """By id, with each post's topic and its number in that."""
        topics, found = {}, {}
        for id, post in enumerate(reversed(self.written()), 1):
            topic, posts = topics.setdefault(post.root, (len(topics) + 1, []))
            posts.append(post)
            found[post] = id, topic, len(posts)
        return found

    def post(self, post, numbered):
        id, topic, number = numbered[post]
        is_aimed = post.parent and post.parent.parent
        answered = {"id": user_id(post.parent.user), "username": post.parent.user} if is_aimed else None
        return {
            "id": id,
            "topic_id": topic,
            "topic_title": "A topic",
            "category_id": STAFF if post.root.state == "hidden" else OPEN,
            "post_number": number,
            "post_type": 1,
            "user_id": user_id(post.user),
            "username": post.user,
            "created_at": iso(post.at),
            "cooked": f"<p>{post.text}</p>",
            "reply_to_post_number": numbered[post.parent][2] if is_aimed else None,
            "actions_summary": [{"id": 2, "count": post.likes}] * bool(post.likes),
            **({"reply_to_user": answered} if answered else {}),
        }

    def answer(self, request):
        key = request.headers.get("api-key")
        if key != SECRET and (key or self.needs_token):
            return 403, {
                "errors": [f"The API username or key {key} is invalid."],
                "error_type": "invalid_access",
            }
        numbered = self.numbered()
        visible = [post for post in reversed(numbered) if is_shown(post) and (key or post.state == "public")]
        match request.path.removesuffix(".json").split("/")[1:]:
            case ["posts"]:
                before = int(request.query.get("before", len(numbered) + (not self.has_window)))
                ids = range(before - 49, before + 1) if self.has_window else range(before)
                page = [post for post in visible if numbered[post][0] in ids][:50]
                return 200, {"latest_posts": [self.post(post, numbered) for post in page]}
            case ["c", category, "show"]:
                return 200, {"category": {"id": int(category), "read_restricted": int(category) == STAFF}}
            case ["posts", "by_number", topic, number]:
                for post in visible:
                    if numbered[post][1:] == (int(topic), int(number)):
                        return 200, self.post(post, numbered)
        return 404, {"errors": ["The requested URL or resource could not be found."]}
