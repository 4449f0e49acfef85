"""GitHub's REST lists of one repository, after its OpenAPI file."""

from datetime import datetime

from tests.flows.sources.crawlers.standins.server import PAGE, SECRET, StandIn, user_id

REPOSITORY = "Town/hall"


def second(moment):
    return f"{moment:%Y-%m-%dT%H:%M:%SZ}"


class GitHub(StandIn):
    is_private = False
    last_page = 3

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.edits = {}

    def throttle(self, end):
        headers = {"x-ratelimit-remaining": 0, "x-ratelimit-reset": int(end.timestamp())}
        return 403, {"message": "API rate limit exceeded"}, headers

    def list_of(self, post):
        """Comments that answer one another are those on a pull request's lines."""
        if not post.parent:
            return "issues"
        is_review = post.parent.parent or any(other.parent is post for other in self.posts)
        return "pulls/comments" if is_review else "issues/comments"

    def updated(self, post):
        """A comment counts as a change to its issue."""
        comments = [other.at for other in self.written() if other.root is post] if not post.parent else []
        return max([self.edits.get(post, post.at), *comments])

    def item(self, post):
        api, web = f"https://api.github.example/repos/{REPOSITORY}", f"https://github.example/{REPOSITORY}"
        number = post.root.id
        own = {
            "issues": {"title": "A title", "number": number, "html_url": f"{web}/issues/{number}"},
            "issues/comments": {
                "issue_url": f"{api}/issues/{number}",
                "html_url": f"{web}/issues/{number}#issuecomment-{post.id}",
            },
            "pulls/comments": {
                "pull_request_url": f"{api}/pulls/{number}",
                "html_url": f"{web}/pull/{number}#discussion_r{post.id}",
                "path": "README.md",
                **({"in_reply_to_id": post.parent.id} if post.parent and post.parent.parent else {}),
            },
        }
        return {
            "id": post.id,
            "user": {"id": user_id(post.user), "login": post.user, "type": "User"},
            "body": post.text,
            "created_at": second(post.at),
            "updated_at": second(self.updated(post)),
            "reactions": {"total_count": post.likes, "+1": post.likes},
            **own[self.list_of(post)],
        }

    def answer(self, request):
        if request.token != SECRET and (request.token or self.needs_token):
            return 401, {"message": "Bad credentials"}
        posts, query = [post for post in self.written() if post.state == "public"], request.query
        start, missing = f"/repos/{REPOSITORY.lower()}", (404, {"message": "Not Found"})
        route = request.path.lower().removeprefix(start).strip("/")
        if not request.path.lower().startswith(start):
            return missing
        if not route:
            return 200, {"full_name": REPOSITORY, "private": self.is_private}
        if route[-1].isdigit():
            found = [post for post in posts if f"{self.list_of(post)}/{post.id}" == route]
            return (200, self.item(found[0])) if found else missing
        if (page := int(query.get("page", 1))) > self.last_page:
            return 422, {"message": "In order to keep the API fast for everyone, pagination is limited"}
        assert (query["sort"], query["direction"]) == ("updated", "asc")
        # Without state=all, closed issues are left out.
        listed = [p for p in posts if self.list_of(p) == route and (route != "issues" or "state" in query)]
        since = datetime.fromisoformat(query["since"])
        listed = sorted((time, post.id, post) for post in listed if (time := self.updated(post)) > since)
        link = self.link(request, **query | {"page": page + 1}) if page * PAGE < len(listed) else {}
        return 200, [self.item(post) for *_, post in listed[(page - 1) * PAGE : page * PAGE]], link
