"""GitHub: a public repository's issues and pull requests, and the comments on both."""

from datetime import timedelta
from functools import partial

from data_contracts.errors import InputError
from flows.sources.crawlers.bodies import Item, objects, one
from flows.sources.crawlers.client import host_variable
from flows.sources.crawlers.parents import Parents
from flows.sources.crawlers.service import Cursor, Page, Service, Target, unavailable
from flows.sources.crawlers.span import Span, moments, stamp
from flows.sources.formats.github import FORMAT

# Issues come first: they hold the pull requests too, and tell whom the comments answer.
_LISTS = ("issues", "issues/comments", "pulls/comments")
_PAGE = 100
_SECOND = timedelta(seconds=1)
_REVIEW_COMMENT = "/discussion_r"


class GitHub(Service):
    def targets(self) -> dict[str, Target]:
        names = [name.lower() for name in self.spec.repositories]
        return {
            name: Target(partial(self._walk, name, Parents(FORMAT, partial(self._parent, name))))
            for name in names
        }

    def take_secrets(self) -> None:
        is_usual = self.spec.is_usual_server
        variable = "GITHUB_TOKEN" if is_usual else host_variable("GITHUB_TOKEN", self.spec.server)
        self.client.token = self.client.secret(variable)
        self.client.access_hint = f"Put a valid access token in {variable}."
        self.client.headers = {"Accept": "application/vnd.github+json"}
        self.client.throttle_seconds = 60  # as its manual asks

    def _walk(self, name: str, parents: Parents, span: Span, cursor: Cursor) -> Page:
        """Each list in the order of last change, which is never before a post's own time.

        A page starts at the time that the one before has reached. Page numbers would skip a post whenever an
        earlier one is edited or deleted, and end after some hundred pages.
        """
        if not cursor:
            if not (reply := self.client.find(f"/repos/{name}")):
                return unavailable(span, "the repository is unknown or private")
            if one(reply.body).get("private") is not False:
                raise InputError("The repository is private, and private posts are not stored.")
        place, since = cursor.get("list", 0), cursor.get("since", stamp(span.start - _SECOND, "seconds"))
        asked = {"sort": "updated", "direction": "asc", "since": since, "per_page": _PAGE}
        asked |= {"state": "all"} if _LISTS[place] == "issues" else {}
        reply = self.client.get(f"/repos/{name}/{_LISTS[place]}", asked | cursor.get("page", {}))
        items = objects(reply.body)
        self.client.meter.add(posts=len(items))
        # Others may share the last one's second.
        times = moments(item.get("updated_at") for item in items)
        reached = max([since, *(stamp(time - _SECOND, "seconds") for time in times)])
        following: Cursor | None = {"list": place + 1} if place + 1 < len(_LISTS) else None
        if reply.next_query:
            page = {key: value for key, value in reply.next_query.items() if key in ("page", "after")}
            following = {"list": place, "since": reached, "page": page if reached == since else {}}
        return Page(parents.read(items, span), following)

    def _parent(self, name: str, post_id: str) -> Item | None:
        number, _, comment = post_id.rpartition("#")[2].partition(_REVIEW_COMMENT)
        if not (comment or number).isdecimal():
            return None
        reply = self.client.find(
            f"/repos/{name}/" + (f"pulls/comments/{comment}" if comment else f"issues/{number}")
        )
        self.client.meter.add(posts=bool(reply))
        return one(reply.body) if reply else None
