"""Which column is the person: an id, else a handle, else a display name. The next best is their name."""

from collections.abc import Callable, Sequence
from itertools import chain

from flows.sources import columns
from flows.sources.headings.candidates import Candidate
from flows.sources.headings.values import Columns, Values

_KINDS = ("author_id", "handle", "author", "author_name")


class People:
    def __init__(self, candidates: Callable[[str], list[Candidate]], values: Columns) -> None:
        self._values = values
        every = list(chain.from_iterable(map(candidates, _KINDS)))
        self._usual = [c for c in every if not c.is_unusual]
        fit = [c for c in every if not (c.is_unfit or c.is_vague)] or [c for c in every if not c.is_unfit]
        fullest = max((len(values[c.name].filled) for c in fit), default=0)
        full = [c for c in fit if 2 * len(values[c.name].filled) >= fullest]
        names = [c for c in full if not self._is_id(c)]
        self._names = sorted(names, key=lambda c: (c.distance, self._is_display(c)))
        self.ids = [c for c in full if self._is_id(c) and not self._has_guests(c)]
        if any(not (c.is_unusual or self._is_display(c)) for c in names):
            # Beside a usual handle, an unusual id may be someone else's.
            self.ids = [c for c in self.ids if not c.is_unusual]

    @property
    def authors(self) -> list[Candidate]:
        return self.ids or self._names or self._usual

    def names_of(self, author: str, *, is_of_comments: bool) -> list[Candidate]:
        """Where a column could be about someone else, its values must go with the author's."""
        return [
            c
            for c in (*self.ids, *self._names, *self._usual)
            if c.name != author and c.field != "author_id"
            if not (self._is_id(c) and self._values[c.name].are("number"))
            if not (is_of_comments or c.is_unusual)
            or _go_together(self._values[author], self._values[c.name])
        ]

    def _is_id(self, candidate: Candidate) -> bool:
        is_numbered = (
            columns.plain(candidate.name) == "author" and self._values[candidate.name].share("id") == 1
        )
        return candidate.field == "author_id" or is_numbered

    def _is_display(self, candidate: Candidate) -> bool:
        return candidate.field == "author_name" or self._values[candidate.name].share("spaced") > 0.1

    def _has_guests(self, ids: Candidate) -> bool:
        """Blogs give every visitor the number 0."""
        names = self._values[self._names[0].name if self._names else None]
        pairs = zip(self._values[ids.name].rows, names.rows, strict=True)
        return len({name for number, name in pairs if number == "0"}) > 1


def _go_together(authors: Values, names: Values) -> bool:
    pairs = set(zip(authors.rows, names.rows, strict=True))
    return len(pairs) <= 1.5 * min(authors.distinct, names.distinct) + 1


def are_pages(links: Values, people: Sequence[Values]) -> bool:
    """An author's link is their page if it has their name, and otherwise may be any site of theirs."""
    rows = zip(links.rows, *(column.rows for column in people), strict=True)
    named = sum(any(who and who.lstrip("@").lower() in link.lower() for who in row) for link, *row in rows)
    return 2 * named > len(links.filled)
