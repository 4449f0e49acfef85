"""The typed interface to a store's last published results. NumPy waits for the methods that need it."""

from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import polars as pl

from data_contracts.errors import InputError
from flows.answers.aliases import suggest_aliases
from flows.answers.explain import Explanation, Records, explain_user
from flows.answers.exports import Export
from flows.answers.filters import Filters
from flows.answers.lookup import (
    Day,
    Topic,
    find_interval,
    find_intervals,
    find_period,
    find_topic,
    find_user,
    with_names,
)
from flows.answers.overview import (
    describe_fine_topics,
    describe_topics,
    emerging_subjects,
    staleness,
    user_measures,
)
from flows.answers.pseudonyms import Pseudonyms
from flows.answers.shelf import Shelf
from flows.answers.suspects import list_suspects
from flows.answers.top import Question, open_book, top_people
from flows.stages.curation import curation_of
from flows.stages.rankings.lists import Listing
from flows.store.store import Store

if TYPE_CHECKING:
    from flows.answers.predict import Predictor
    from flows.answers.scorebook import Scorebook
    from flows.answers.shortlist import Shortlist
    from flows.answers.subjects import Finder

Exported = Literal["scores", "post-topics", "graph"]

PSEUDONYMOUS_REPORT = "report-pseudonymous.html"


class Answers:
    """A consistent view: later runs do not change what it answers.

    A topic is an id, a name or a word of a name. A day, as a date or text, stands for its interval.
    """

    def __init__(self, store: Store) -> None:
        self.store, self.results = store, store.results()
        self.results.held.add(self.results)
        # What a server holds in memory. Without them, each question reads what it needs.
        self.book: Scorebook | None = None
        self.records: Records | None = None

    def __repr__(self) -> str:
        results = self.results
        span = f"{results.intervals[0]} to {results.state.last_day}, by {results.settings.interval}"
        return f"<Answers from {self.store.location}: {span}, {curation_of(results).listed.height} topics>"

    def staleness(self) -> str | None:
        """A sentence on the results' age if they are old, or if a later run has failed or is unfinished."""
        return staleness(self.store, self.results)

    def topics(self) -> pl.DataFrame:
        """Each topic's id, name, volume, words, leaders, stability, life and typical posts."""
        return describe_topics(self.results)

    def emerging(self) -> pl.DataFrame:
        """Words that burst together after being rare or absent, the latest first."""
        return emerging_subjects(self.results)

    def top(
        self,
        topic: Topic = None,
        at: Day = None,
        forecast: bool = False,
        k: int = 10,
        listing: Listing = "leaders",
        *,
        about: str | None = None,
        since: Day = None,
        until: Day = None,
        **filters: Any,
    ) -> pl.DataFrame:
        """The first `k` people: on all topics without `topic`, and over the range without `at`.

        `since` and `until` narrow that range, and `filters` are the fields of `Filters`. A forecast is for
        the interval after `at`. Forecasts and movements default to the latest interval. `about` is any
        subject, in words, in place of `topic`.
        """
        results = self.results
        interval, starts = find_period(results, at, since, until)
        if about is not None:
            from flows.answers.about import top_about

            if topic is not None or forecast or listing != "leaders":
                raise InputError("--about lists leaders: it goes with no topic, forecast or other list.")
            starts = [interval] if interval else starts or results.intervals
            return top_about(self._finder, about, starts, k, Filters(**filters))
        asked = Question(
            find_topic(results, topic), interval, starts, forecast, k, listing, Filters(**filters)
        )
        return top_people(results, asked, self.book)

    def predict(self, text: str, k: int = 10, *, distinct: bool = False, **filters: Any) -> pl.DataFrame:
        """The `k` people likeliest to be influential on the topic that `text` describes, with their posts.

        With `distinct`, each next person is chosen for the audience that they add.
        """
        people = self._named(self._predictor.predict(text, k, distinct, Filters(**filters)))
        return people.with_row_index("rank", offset=1)

    def remarks(self, text: str) -> list[str]:
        """What a reader of `predict(text)` should know, such as that it is only popularity."""
        return self._predictor.remarks(text)

    def shortlist(self, text: str, path: str | Path, k: int = 10, **options: Any) -> Path:
        """Write `predict(text, k, **options)` for a client, as one .html page or an .xlsx workbook."""
        from flows.answers.shortlist import write_shortlist

        return write_shortlist(self.results, Path(path).expanduser(), self.for_client(text, k, **options))

    def for_client(self, text: str, k: int = 10, *, distinct: bool = False, **filters: Any) -> "Shortlist":
        """All that a `shortlist` shows. Its `writers` are the best `k` of those whom its `rows` pass over."""
        from flows.answers.shortlist import Shortlist, span_of

        rows = self.predict(text, k, distinct=distinct, **filters)
        others = (
            self._predictor.writers(text, Filters(**filters)).join(rows, "user", "anti")["user"].to_list()
        )
        among = {"among": others, "with_suspects": filters.get("with_suspects", False)}
        writers = (
            self.predict(text, k, **among).filter(pl.col("user").is_in(others)) if others else rows.clear()
        )
        unranked = writers.with_columns(rank=None)
        return Shortlist(text, rows, unranked, self.remarks(text), span_of(self.results))

    def measures(
        self, user: str | None = None, fine_topic: int | None = None, k: int | None = 10
    ) -> pl.DataFrame:
        """SICTR's four measures and their blend F (`influence`), by user and fine topic, highest F first."""
        user = None if user is None else find_user(self.results, str(user))
        return self._named(user_measures(self.results, user, fine_topic, k))

    def fine_topics(self) -> pl.DataFrame:
        """SICTR's own topics, which `measures` and `predict` refer to."""
        return describe_fine_topics(self.results)

    def explain(
        self, user: str, topic: Topic = None, at: Day = None, k: int = 5, *, about: str | None = None
    ) -> Explanation:
        """A person's scores, with the interaction types and the `k` people and posts behind them."""
        if k < 1:
            raise InputError(f"k must be at least 1, not {k}.")
        results = self.results
        interval = find_interval(results, at) if at else None
        if interval and interval not in results.intervals:
            raise InputError(f"The interval of {interval} has no posts, so nobody has a score in it.")
        asked = find_user(results, str(user)), find_topic(results, topic), interval, k
        whole = explain_user(self.records or Records(results), *asked, self.book)
        if about is None:
            return whole
        from flows.answers.about import explain_about

        if topic is not None:
            raise InputError("Give --topic or --about, but not both.")
        return explain_about(self._finder, whole, about, [interval] if interval else results.intervals, k)

    def suspects(self, at: Day = None) -> pl.DataFrame:
        """Whom lists leave out, in groups, with the evidence. These are patterns, not verdicts."""
        return list_suspects(self.results, find_interval(self.results, at) if at else None)

    def aliases(self) -> pl.DataFrame:
        """Ids that may be one person, with reasons. The `aliases` setting reads its `to_dicts()`."""
        return suggest_aliases(self.results)

    def export(
        self,
        what: Exported,
        path: str | Path,
        *,
        topic: Topic = None,
        since: Day = None,
        until: Day = None,
        pseudonymise: bool = False,
        types: Collection[str] = (),
    ) -> int:
        """Write a .parquet, .csv or .xlsx file, or the graph as .gexf. Returns the number of rows.

        `types` keeps the graph to some kinds of edge, such as "reply".
        """
        writers = {"scores": Export.scores, "post-topics": Export.post_topics, "graph": Export.graph}
        if what not in writers:
            raise InputError(f"Cannot export {what!r}. Choose from {', '.join(writers)}.")
        results, pseudonyms = self.results, Pseudonyms() if pseudonymise else None
        starts = find_intervals(results, since, until)
        return writers[what](
            Export(results, Path(path).expanduser(), starts, find_topic(results, topic), pseudonyms, types)
        )

    def report(self, path: str | Path | None = None, pseudonymise: bool = False) -> Path:
        """Write the HTML report, by default into the store, and return where it is.

        After a later run, the store's own report is left alone and this one gets a dated name beside it.
        """
        from flows.report import write_report

        target = Path(path or (PSEUDONYMOUS_REPORT if pseudonymise else self.store.report)).expanduser()
        is_the_stores = target.resolve() == self.store.report.resolve()
        if pseudonymise and is_the_stores:
            raise InputError(f"The next run would put real names back into {target}. Choose another file.")
        finished = self.results.state.finished_at
        if is_the_stores and finished != self.store.results().state.finished_at:
            if path:
                raise InputError(f"{target} is the report of a later run. Choose another file.")
            target = target.with_name(f"report-of-{finished:%Y-%m-%dT%H%M%S}.html")
        write_report(self.results, target, pseudonymise=pseudonymise, afresh=True)
        return target

    def digest(self, at: Day = None) -> str:
        """What changed in the week or month of `at`, by default the latest whole one, as Markdown."""
        from flows.digest import make_digest

        interval = find_interval(self.results, at) if at else None
        book = open_book(self.results, self.book)
        return make_digest(book, interval, None if at else self.staleness()).markdown()

    def _named(self, people: pl.DataFrame) -> pl.DataFrame:
        return with_names(self.results, people).select("user", "name", pl.exclude("user", "name"))

    @cached_property
    def _predictor(self) -> "Predictor":
        self._shelf.read_ahead()
        from flows.answers.predict import Predictor

        return Predictor(self.results, self._finder)

    @cached_property
    def _finder(self) -> "Finder":
        from flows.answers.subjects import Finder

        return Finder(self.results, self._shelf)

    @cached_property
    def _shelf(self) -> Shelf:
        return Shelf(self.results)
