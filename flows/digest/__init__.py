"""What changed in a week or month, short enough to read on Monday."""

from collections.abc import Iterator
from datetime import date
from statistics import median
from typing import NamedTuple

from flows.answers.notices import warnings_of
from flows.answers.overview import emerging_subjects
from flows.answers.scorebook import Scorebook
from flows.digest import members
from flows.digest.rounds import Round, latest_whole, rounds_to, unit_of
from flows.digest.wording import Digest, Line, Passage, counted, line, quoted
from flows.report.naming import community_name
from flows.store.results import Results

# Usual is the median of so many rounds. Volume this many times off it may be a fault of the data.
USUAL_ROUNDS, UNUSUAL = 8, 2.5
# Fewer posts than this vary as much by chance.
_FEW_POSTS = 20
_WORDS = 6


class News(NamedTuple):
    """The part of a digest that the passing of time does not change."""

    rounds: list[Round]
    people: int
    sections: list[Passage]


def make_digest(book: Scorebook, at: date | None = None, staleness: str | None = None) -> Digest:
    """For the round that ends with the interval of `at`, by default the latest whole one."""
    return compose(book.results, gather_news(book, at), staleness)


def gather_news(book: Scorebook, at: date | None) -> News:
    results, state = book.results, book.results.state
    rounds = rounds_to(state, at or latest_whole(state), members.HISTORY)
    latest, written = rounds[0], members.writing(results, rounds)
    parts = {
        "Rising": members.rising(book, rounds),
        "New regulars": members.new_regulars(results, rounds, written),
        "Leaders gone quiet": members.gone_quiet(book, rounds, written),
        "Topics that rest on one person": members.sole_leaders(book, rounds),
        "New subjects": _new_subjects(results, latest),
        "New suspects": members.new_suspects(results, latest),
    }
    sections = [Passage(heading, list(lines)) for heading, lines in parts.items()]
    return News(rounds, written.filter(ago=0).height, sections)


def compose(results: Results, news: News, staleness: str | None) -> Digest:
    (latest, *before), people, unit = news.rounds, news.people, unit_of(results.state)
    earlier = [each.posts for each in before[:USUAL_ROUNDS] if each.is_whole]
    usual = median(earlier) if earlier else None
    trouble = Passage("Trouble with the data", list(_trouble(results, latest, usual, staleness)))
    sections = [*news.sections, trouble]
    summary = f"{counted(latest.posts, 'post')} by {people:,} {'person' if people == 1 else 'people'}."
    if usual is not None:
        summary += f" A usual {unit} has {counted(usual, 'post')}."
    if quiet := [heading.lower() for heading, lines in sections if not lines]:
        summary += f" Nothing to report under: {', '.join(quiet)}."
    when = f"{latest.first:%B %Y}" if unit == "month" else f"{latest.first} to {latest.last}"
    name = community_name(results, is_pseudonymous=False)
    title = f"Digest of {name}, {when}" if name else f"Digest, {when}"
    return Digest(
        title, summary, [section for section in sections if section.lines], latest.first, latest.last
    )


def _new_subjects(results: Results, latest: Round) -> Iterator[Line]:
    found = emerging_subjects(results, latest.starts)
    for row in found.sort("posts", descending=True, maintain_order=True).head(members.SHOWN).to_dicts():
        yield line(f"{counted(row['posts'], 'post')} on ", quoted(", ".join(row["words"][:_WORDS])), ".")
    if found.height > members.SHOWN:
        yield line(f"And {found.height - members.SHOWN:,} more: `influence topics --emerging`.")


def _trouble(results: Results, latest: Round, usual: float | None, staleness: str | None) -> Iterator[Line]:
    unit = unit_of(results.state)
    if not latest.is_whole:
        yield line(f"The posts cover this {unit} only in part, so nobody is said to have gone quiet.")
    elif (
        usual and max(usual, latest.posts) >= _FEW_POSTS and not 1 / UNUSUAL < latest.posts / usual < UNUSUAL
    ):
        more = "more" if latest.posts > usual else "fewer"
        yield line(f"There are far {more} posts than usual. If nothing explains that, check the sources.")
    warnings = [*filter(None, [staleness]), *warnings_of(results.state)]
    for warning in warnings[: members.SHOWN]:
        yield line(quoted(warning))
    if len(warnings) > members.SHOWN:
        yield line(f"And {len(warnings) - members.SHOWN:,} more: `influence status`.")
