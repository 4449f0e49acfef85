"""The columns that could be a field, best first: by a usual name, or by a name's words and its values."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

from flows.sources import columns
from flows.sources.headings.values import Columns, Values
from flows.sources.headings.words import UNKNOWN, notions


class _Rule(NamedTuple):
    # The notions that a name must have, best first; `beside` may come with any of them.
    forms: str
    beside: str
    fits: Callable[[Values], bool]


class Candidate(NamedTuple):
    """Candidates sort best first."""

    is_unfit: bool
    # Some words of its name are not known.
    is_vague: bool
    # In a table of comments: -1 if it speaks of the comment, and 1 if of the post above it.
    distance: int
    is_unusual: bool
    rank: int
    field: str
    name: str


def _are(kind: str) -> Callable[[Values], bool]:
    return lambda values: values.are(kind)


def _are_labels(values: Values) -> bool:
    is_time = values.are("time") and not values.are("number")
    is_flag = values.are("flag") and not values.are("number")
    return values.are("short") and not (is_time or is_flag)


def _are_names(values: Values) -> bool:
    return _are_labels(values) and values.share("words") > 0.5 and not values.are("link")


def _are_ids(values: Values) -> bool:
    return values.are("token") and (values.are("number") or not values.are("flag"))


def _are_texts(values: Values) -> bool:
    return values.share("words") > 0.3 and not values.are("flag")


def _are_times(values: Values) -> bool:
    return values.share("time") >= 0.5


def _referred(kind: str, column: str) -> dict[str, _Rule]:
    return {
        column: _Rule(f"{kind} id", "post comment", _are_ids),
        f"{column}_author": _Rule(f"{kind} handle, {kind} author", "post comment author name", _are_names),
        f"{column}_author_id": _Rule(f"{kind} author id", "post comment", _are_ids),
    }


_OWN = "post comment"
_RULES = {
    "post_id": _Rule("comment id, post id, id", "", _are_ids),
    "author_id": _Rule("author id, author community id", _OWN, _are_ids),
    "handle": _Rule("author handle, handle", _OWN, _are_labels),
    "author": _Rule("author", _OWN, _are_labels),
    "author_name": _Rule("author name, name, comment name", _OWN, _are_names),
    "created_at": _Rule("time utc, time", _OWN, _are_times),
    "text": _Rule("text, text html, comment, post, html", _OWN, _are_texts),
    "description": _Rule("description", f"{_OWN} medium", _are("prose")),
    "title": _Rule("title", _OWN, _are_texts),
    **_referred("parent", "reply_to"),
    **_referred("repost", "repost_of"),
    **_referred("quote", "quote_of"),
    "reply_to": _Rule("parent id, parent", _OWN, _are_ids),
    "thread_id": _Rule(
        "thread id, thread post id, topic id, container id, thread, thread url, topic url, thread title, "
        "topic title, medium id",
        "",
        _are_labels,
    ),
    "likes": _Rule("likes", f"{_OWN} count", _are("number")),
    "followers": _Rule("followers", "author count", _are("number")),
    "community": _Rule("community name, community, community title", "", _are_names),
    "url": _Rule("comment url, post url, url", "", _are("link")),
    "profile_url": _Rule("author url, author community url", "", _are("link")),
    "is_bot": _Rule("bot", "author", _are("flag")),
    "is_accepted": _Rule("accepted", _OWN, _are("flag")),
    "is_question": _Rule("", "", _are("flag")),
    **dict.fromkeys(["mentions", "hashtags"], _Rule("", "", lambda _: True)),
}
_FORMS = {
    field: [frozenset(form.split()) for form in rule.forms.split(",") if form]
    for field, rule in _RULES.items()
}
_USUAL = {
    field: {name.replace("_", ""): rank for rank, name in enumerate(columns.POSTS.get(field, ()))}
    for field in _RULES
}
# Where words that are not known may stand beside the right ones, since the values can tell.
_VAGUE: dict[str, Callable[[Values], bool]] = {
    "post_id": lambda values: values.distinct == len(values.rows),
    "handle": _are_names,
    "author": _are_names,
    "author_name": _are_names,
    "created_at": _are_times,
    "text": lambda values: values.share("prose") > 0.3,
}
# "first_post" is no text, and "brand_name" no author.
_TELLING = {"id", "handle", "author", "time", "text"}


def fits(field: str, values: Values) -> bool:
    """Whether values alone could be those of `field`."""
    return _VAGUE.get(field, _RULES[field].fits)(values)


@lru_cache(4096)
def _ranks(name: str) -> dict[str, tuple[int, bool]]:
    """For each field that the name could mean, its rank and whether it is a usual one."""
    said, plain, ranks = notions(name), columns.plain(name), {}
    for field, rule in _RULES.items():
        if (
            plain in _USUAL[field]
            and not name.endswith("._")
            and not (name.endswith(".name") and field != "author_name")
        ):
            ranks[field] = _USUAL[field][plain], True
        elif said - {UNKNOWN}:
            beside = {UNKNOWN, *rule.beside.split()}
            fitting = [rank for rank, form in enumerate(_FORMS[field]) if form <= said <= form | beside]
            ranks |= {field: (fitting[0], False)} if fitting else {}
    return ranks


def is_meaningful(name: str) -> bool:
    return bool(_ranks(name))


def candidates(
    field: str, names: Sequence[str], sample: Columns, *, is_of_comments: bool = False
) -> list[Candidate]:
    """A usual name counts even against its values, as a last resort. Other names need them."""
    found = []
    for name in names:
        if field not in _ranks(name):
            continue
        said, (rank, is_usual) = notions(name), _ranks(name)[field]
        if is_vague := not is_usual and UNKNOWN in said:
            is_fit = bool(field in _VAGUE and said & _TELLING and sample.height) and fits(field, sample[name])
        else:
            is_fit = not sample.height or _RULES[field].fits(sample[name])
        if is_fit or is_usual:
            distance = (("post" in said) - ("comment" in said)) * is_of_comments
            found.append(Candidate(not is_fit, is_vague, distance, not is_usual, rank, field, name))
    return sorted(found, key=lambda candidate: candidate[:-1])
