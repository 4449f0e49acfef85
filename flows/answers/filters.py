"""The filters that `top` and `predict` share. None needs a refit."""

from collections.abc import Collection
from datetime import date
from pathlib import Path
from typing import NamedTuple

import polars as pl

from data_contracts.errors import InputError
from data_contracts.intervals import next_interval
from data_contracts.settings.aliases import Aliases
from data_contracts.tables.trust import PROFILES, SUSPECTS
from flows.answers.lookup import Day, as_date
from flows.identity import goes_by, is_among
from flows.sources.name_lists import read_names
from flows.stages.profiles import profiles_after
from flows.stages.snapshot.aliases import with_people
from flows.store.results import Results


class Filters(NamedTuple):
    """`among` is some ids or names, or the path of a file that lists them.

    A limit on followers leaves out those whose count is unknown.
    """

    authors_only: bool = False
    active_since: Day = None
    among: Collection[str] | str | Path | None = None
    min_followers: int | None = None
    max_followers: int | None = None
    with_suspects: bool = False

    @property
    def is_narrowing(self) -> bool:
        """Whether it may leave out most of a list, so that a stored head of that list will not do."""
        return self._replace(with_suspects=False) != Filters()


NO_FILTERS = Filters()
_FEW_PEOPLE = 50_000


def profiles(results: Results, at: date | None = None) -> pl.LazyFrame:
    """PROFILES as of the fit that covers the interval `at`, by default the latest."""
    last = results.end_of_fit(at or results.intervals[-1])
    if results.find(PROFILES, last):
        return results.scan_fit(PROFILES, last)
    return profiles_after(PROFILES.empty(), results.scan, [s for s in results.intervals if s <= last])


def suspects(results: Results, at: date | None = None) -> pl.DataFrame:
    """SUSPECTS of the fit that covers the interval `at`, by default the latest."""
    last = results.end_of_fit(at or results.intervals[-1])
    return results.read(SUSPECTS, last) if results.find(SUSPECTS, last) else SUSPECTS.empty()


def with_profiles(
    results: Results, frame: pl.DataFrame, *columns: str, at: date | None = None
) -> pl.DataFrame:
    """Adds these columns of PROFILES, such as `last_seen` and `profile_url`, to a frame of `user`s."""
    last = results.end_of_fit(at or results.intervals[-1])
    is_kept, is_wanted = results.find(PROFILES, last), is_among("user", frame["user"])
    known = profiles(results, at if is_kept else None).filter(is_wanted).collect()
    if not is_kept:
        known = _seen_by(results, known, last)
    return frame.join(known.select("user", *columns), on="user", how="left", maintain_order="left")


def _seen_by(results: Results, latest: pl.DataFrame, last: date) -> pl.DataFrame:
    """Some latest PROFILES, with `last_seen` as of an old link, which keeps none. Most wrote near it."""
    is_later = pl.col("last_seen") >= next_interval(last, results.settings.interval)
    sought, days = latest.filter(is_later)["user"], dict[str, date]()
    starts, count = [start for start in results.intervals if start <= last], 1
    while starts and len(sought):
        found = profiles_after(PROFILES.empty(), results.scan, starts[-count:]).filter(
            is_among("user", sought)
        )
        days |= found.select("user", "last_seen").drop_nulls().collect().iter_rows()
        sought, starts, count = sought.filter(~sought.is_in(list(days))), starts[:-count], 4 * count
    then = pl.col("user").replace_strict(days, default=None, return_dtype=pl.Date)
    return latest.with_columns(last_seen=pl.when(is_later).then(then).otherwise("last_seen"))


def apply_filters(
    results: Results, frame: pl.DataFrame, filters: Filters, at: date | None = None
) -> pl.DataFrame:
    """The rows whose `user` passes, in their order. Suspects pass only `with_suspects`."""
    if not filters.with_suspects:
        frame = frame.filter(~is_among("user", suspects(results, at)["user"]))
    if not filters.is_narrowing:
        return frame
    people = profiles(results, at)
    conditions = _conditions(filters, people, results.settings.aliases)
    # Whichever is likely to be the fewer is looked up among the others.
    if frame.height <= _FEW_PEOPLE:
        people = people.filter(is_among("user", frame["user"])).collect().lazy()
    return frame.filter(is_among("user", people.filter(*conditions).select("user").collect()["user"]))


def _conditions(filters: Filters, people: pl.LazyFrame, aliases: Aliases) -> list[pl.Expr]:
    conditions = [pl.col("is_author")] if filters.authors_only else [pl.lit(True)]
    if filters.active_since:
        conditions.append(pl.col("last_seen") >= as_date(filters.active_since))
    if (among := filters.among) is not None:
        names = read_names(Path(among)) if isinstance(among, str | Path) else map(str, among)
        conditions.append(goes_by(pl.col("user", "name"), with_people(names, aliases)))
    least, most = filters.min_followers, filters.max_followers
    if (least, most) != (None, None):
        if min(least or 0, most or 0) < 0:
            raise InputError("A number of followers cannot be negative.")
        if least and most is not None and least > most:
            raise InputError(f"--min-followers {least} is above --max-followers {most}.")
        if not people.select(pl.col("followers").count()).collect().item():
            raise InputError("These posts carry no follower counts, so nobody can be chosen by them.")
        followers = pl.col("followers").cast(pl.Float64)
        conditions.append(followers.is_between(float(least or 0), float("inf" if most is None else most)))
    return conditions
