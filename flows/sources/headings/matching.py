"""Gives each field of a post its column.

Beside the fields of the settings there are "clock", the time of day of a "created_at" that has none;
"thread", the post in another table that a comment is under; "row_id", an id beside a "post_id"; and
"other_text", the words of the rows that have no "text".
"""

from collections.abc import Mapping, Sequence
from itertools import compress

from data_contracts.tables.snapshot import REFERENCES, REFERRED_AUTHORS
from flows.sources import columns
from flows.sources.headings import links
from flows.sources.headings.candidates import Candidate, candidates
from flows.sources.headings.people import People, are_pages
from flows.sources.headings.values import Columns, Sample, Values
from flows.sources.headings.words import UNKNOWN, notions

REQUIRED = ("author", "created_at", "text")
_LINKS = (*REFERENCES.values(), "thread_id", "thread")
_DETAILS = ("mentions", "hashtags", "likes", "followers", "community", "is_bot", "is_question", "is_accepted")
# A column that holds ids, but by its name no parents.
_NO_PARENT = {"repost", "quote", "other", "title", "text"}
_NO_IDS = {"count", "likes", "followers", "time", "author"}


class Matching:
    """`found` maps fields to columns. `rivals` has the columns that fit a field equally, if none is taken."""

    def __init__(self, names: Sequence[str], chosen: Mapping[str, str], sample: Sample | None = None) -> None:
        self._names, self._chosen, self.values = list(dict.fromkeys(names)), chosen, Columns(sample or {})
        self.found = columns.match(names, {}, chosen)
        self.rivals: dict[str, list[str]] = {}
        self.warnings: list[str] = []
        # Those that only the words of their names, or their values, gave away.
        self.unusual: set[str] = set()
        # Each row may be a comment, with its post's columns repeated beside it.
        has_other_text = columns.match(names, {"text": ["text", "full_text", "body", "content", "message"]})
        self._is_of_comments = not has_other_text and self._texts_of("comment") > self._texts_of("post")
        texts = self._candidates("text") or self._candidates("description")
        place = texts[0].name.rpartition(".")[0] if texts and texts[0].is_unusual else ""
        self._place = place and f"{place}."
        self._match_time()
        self._match_text()
        self._match_people()
        # A link that many rows share is a thread's or a person's.
        self._take("url", sorted(self._candidates("url"), key=self._is_repetitive))
        for field in _DETAILS:
            self._take(field, self._candidates(field))
        self._match_ids()
        self._match_references()
        self._match_threads()
        self._settle_ids()

    @property
    def spare(self) -> list[str]:
        taken = set(self.found.values())
        return [name for name in self._names if name not in taken]

    def _filled(self, name: str) -> list[str]:
        return self.values[name].filled

    def column(self, field: str) -> Values:
        return self.values[self.found.get(field)]

    def _is_open(self, field: str) -> bool:
        return field not in self.found and field not in self._chosen

    def _candidates(self, field: str) -> list[Candidate]:
        return candidates(field, self.spare, self.values, is_of_comments=self._is_of_comments)

    def _texts_of(self, kind: str) -> int:
        """How many different texts there are in columns that speak of a "post" or of a "comment"."""
        texts = [c.name for c in candidates("text", self._names, self.values) if not c.is_unfit]
        return max((self.values[name].distinct for name in texts if kind in notions(name)), default=0)

    def _take(self, field: str, options: Sequence[Candidate]) -> None:
        if not options or not self._is_open(field):
            return
        best = options[0]
        tied = [c.name for c in options if c[:-1] == best[:-1] and c.is_unusual]
        # Times that say the same are two spellings of one; other columns show it by their values.
        is_one = field == "created_at" and not best.is_vague
        if field in REQUIRED and not is_one and len({tuple(self.values[name].rows) for name in tied}) > 1:
            self.rivals[field] = tied
            return
        self.found[field] = best.name
        if best.is_unusual:
            self.unusual.add(field)

    def _match_time(self) -> None:
        times = self._candidates("created_at")
        if times and times[0].is_unusual:
            times.sort(key=lambda c: (*c[:3], self.values[c.name].are("day")))
        # Beside "data.text", "data.time" is the post's, and a bare "time" that of its collection.
        if self._place:
            times.sort(key=lambda c: (c.is_unfit, not c.name.startswith(self._place)))
        # "date" beside "date_gmt" is the server's own clock.
        in_utc = [
            c
            for c in times
            if not c.is_unfit
            and c.name.lower() in (f"{times[0].name.lower()}_{zone}" for zone in ("gmt", "utc"))
        ]
        times = in_utc or times
        self._take("created_at", times)
        if when := self.found.get("created_at"):
            is_day = self.values[when].are("day")
            for name in self.spare:
                is_usual = (columns.plain(when), columns.plain(name)) == ("date", "time")
                is_own = notions(name) - {"utc"} == notions(when) - {"utc"} or notions(name) == {"time"}
                if is_usual or (is_day and is_own and self.values[name].are("clock")):
                    self.found.setdefault("clock", name)

    def _match_text(self) -> None:
        texts, titles = self._candidates("text"), self._candidates("title")
        if any(self._filled(c.name) for c in titles if not c.is_unusual):
            # The body of a link is empty, and still the body.
            bodies = [c for c in texts if not c.is_unusual and not self._filled(c.name)]
            texts = sorted((c for c in texts if not c.is_vague), key=lambda c: c.is_unfit and c not in bodies)
        elif not texts and any(notions(name) in ({"post", "time"}, {"post", "id"}) for name in self._names):
            texts = self._candidates("description")  # in any other table it is a person's
        self._take("text", texts)
        text = self.found.get("text")
        # Posts and comments in one table may each have a column for their words.
        is_taken = list(map(bool, self.values[text].rows))
        for other in (c for c in self._candidates("text") if not (c.is_unusual or c.is_unfit)):
            if (
                text
                and "text" not in self._chosen
                and self._filled(other.name)
                and not any(compress(self.values[other.name].rows, is_taken))
            ):
                self.found.setdefault("other_text", other.name)
        # "post_title" goes with "post_content", and not with the comment beside it.
        own = notions(text) - {"text"} if text and self.unusual else None
        titles = [
            c for c in self._candidates("title") if not c.is_unusual or notions(c.name) - {"title"} == own
        ]
        self._take("title", [] if self._is_of_comments and self._texts_of("post") else titles)
        if not text and "text" not in self.rivals and "title" in self.found:
            self.found["text"] = self.found.pop("title")

    def _match_people(self) -> None:
        people = People(self._candidates, self.values)
        self._take("author", people.authors)
        author = self.found.get("author")
        self._has_author_ids = author in {c.name for c in people.ids}
        if author:
            self._take("author_name", people.names_of(author, is_of_comments=self._is_of_comments))
        named = [self.column("author"), self.column("author_name")]
        # Beside a count of followers, as in Twitter's data, "profile_url" is a person's own site.
        usual = () if self._candidates("followers") else ("profileurl", "profilelink")
        pages = self._candidates("profile_url")
        pages = [c for c in pages if columns.plain(c.name) in usual or are_pages(self.values[c.name], named)]
        self._take("profile_url", pages)

    def _is_repetitive(self, candidate: Candidate) -> bool:
        return 2 * self.values[candidate.name].distinct < self.column("text").distinct

    def _match_ids(self) -> None:
        options = self._candidates("post_id")
        fullest = max((len(self.values[c.name].filled) for c in options), default=0)
        spare = {columns.plain(name): name for name in self.spare}
        author, community = self.column("author"), self.column("community")

        def is_sparse(name: str) -> bool:
            # Where posts and their comments share a table, the posts have no comment id.
            is_mixed = columns.plain(name) == "commentid" and "postid" in spare and self.values[name].filled
            return len(self.values[name].filled) < 0.9 * fullest and not is_mixed

        def is_shared(name: str) -> bool:
            return columns.plain(name) != "id" and links.is_shared(self.values[name], author, community)

        shared = [c.name for c in options if is_shared(c.name)]
        # An id that few rows have belongs to something else, such as the message that a notice pins.
        own = [
            c for c in options if c.name not in shared and 5 * len(self._filled(c.name)) >= self.values.height
        ]
        own = [c for c in own if not (c.is_unusual and (is_sparse(c.name) or self._is_repetitive(c)))]
        own.sort(
            key=lambda c: (
                is_sparse(c.name),
                not c.name.startswith(self._place),
                c.is_unusual and -self.values[c.name].distinct,
            )
        )
        self._take("post_id", own)
        post_id = self.found.get("post_id", "")
        above = [name for name in shared if "post" in notions(name)]
        if "comment" in notions(post_id) and "postid" in spare:
            above.insert(0, spare["postid"])
        above = [name for name in above if name != post_id]
        if above and self._is_open("thread_id"):
            self.found["thread"] = above[0]
        elif columns.plain(post_id) == "postid" and "id" in spare and "post_id" not in self._chosen:
            self.found["row_id"] = spare["id"]

    def _match_references(self) -> None:
        known = {
            who.lstrip("@").lower()
            for field in ("author", "author_name")
            for who in self.column(field).filled
        }
        ids = set(self.column("post_id").filled)

        def holds_people(name: str) -> bool:
            cells = self.values[name].filled
            named = sum(cell.lstrip("@").lower() in known and not cell.isdecimal() for cell in cells)
            has_no_ids = not ids and self.values[name].share("id") < 0.5 and self.values[name].are("short")
            return (2 * named > len(cells) or has_no_ids) and ids.isdisjoint(cells)

        for column, person in zip(REFERENCES.values(), REFERRED_AUTHORS, strict=True):
            options = self._candidates(column)
            people = [c for c in options if holds_people(c.name)]
            posts = [
                c
                for c in options
                if not c.is_unfit or not self._filled(c.name) or ids & set(self._filled(c.name))
            ]
            posts.sort(key=lambda c: c.is_unusual and set(self._filled(c.name)) <= {"0", "-1"})
            self._take(column, [c for c in posts if c not in people])
            by_id = self._candidates(f"{person}_id") if self._has_author_ids else []
            self._take(person, [*self._candidates(person), *people, *by_id])

    def _match_threads(self) -> None:
        if "thread" not in self.found:
            self._take("thread_id", [c for c in self._candidates("thread_id") if not c.is_unfit])
        if "post_id" in self.found and "reply_to" not in self._chosen:
            ids = self.column("post_id")
            spare = [name for name in self.spare if not notions(name) & _NO_IDS]
            kinds = {name: links.kind_of(self.values[name], ids) for name in spare}
            if (
                "reply_to" in self.found
            ):  # a second parent is the top of the thread, for rows without the first
                kinds = {name: kind and "thread_id" for name, kind in kinds.items()}
                if any(kinds.values()) and "medium" in notions(self.found.get("thread_id", "")):
                    del self.found["thread_id"]
            for field in ("thread_id", "reply_to"):
                self._take_by_values(field, [name for name, kind in kinds.items() if kind == field])

    def _take_by_values(self, field: str, names: Sequence[str]) -> None:
        if not names or not self._is_open(field):
            return
        if len(names) == 1 and not notions(names[0]) & _NO_PARENT:
            self.found[field] = names[0]
            self.unusual.add(field)
            self.warnings.append(
                f"The column {names[0]!r} holds other rows' ids, and is read as {field}. "
                f'If it is something else, set {field} = "" under [input.columns].'
            )
        else:
            self.warnings.append(
                f"Other rows' ids in {columns.listing(names)} are not read, so replies may be missing. "
                f'Name the right column under [input.columns], as in {field} = "{names[0]}".'
            )

    def _settle_ids(self) -> None:
        """An id of an unusual name is worth the doubt only if the table needs it, or is unusual itself."""
        is_referred_to = any("medium" not in notions(self.found[link]) for link in self.found.keys() & _LINKS)
        is_vague = UNKNOWN in notions(self.found.get("post_id", ""))
        is_usual_table = self.unusual.isdisjoint(REQUIRED)
        if "post_id" in self.unusual and not is_referred_to and (is_vague or is_usual_table):
            del self.found["post_id"]
        if "post_id" not in self.found:
            for field in sorted(self.unusual & set(REFERENCES.values())):
                self.warnings.append(
                    f"The column {self.found.pop(field)!r} seems to refer to posts, but is not read: no "
                    'column holds their own ids. Name one under [input.columns], as in post_id = "its name".'
                )
