"""Turns what a person typed into a topic, an interval or a user, or into a suggestion."""

from collections.abc import Iterable
from datetime import date, datetime
from difflib import get_close_matches

import polars as pl

from data_contracts.errors import InputError
from data_contracts.intervals import interval_start
from data_contracts.tables.rankings import ALL_TOPICS, NAMES, TOTALS
from flows.identity import goes_by, handle, handles, is_among
from flows.stages.curation import curation_of, matching_topics, words_of
from flows.stages.snapshot.aliases import by_handle
from flows.store.results import Results

Topic = int | str | None
Day = date | str | None

_SUGGESTIONS = 3
_CANDIDATES = 200


def with_names(results: Results, frame: pl.DataFrame, column: str = "user") -> pl.DataFrame:
    """Adds `name`, which is the id itself for someone with no other."""
    names = results.scan_fit(NAMES).filter(pl.col("user").is_in(frame[column].implode())).collect()
    return frame.with_columns(name=pl.col(column).replace(names["user"], names["name"]))


def find_topic(results: Results, typed: Topic) -> int:
    """By id, by a present or former name, or by words that only one name has. None is all topics."""
    if typed is None:
        return ALL_TOPICS
    curation, text = curation_of(results), str(typed).strip().casefold()
    topics, merges = curation.listed, {str(part): whole for part, whole in curation.merges.items()}
    names: dict[int, str] = dict(topics.select("topic", "name").iter_rows())
    matches = matching_topics(topics.to_dicts(), merges.get(text, typed))
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise InputError(f"{typed!r} fits several topics: {_listed(names, matches)}. Give an id.")
    if matching_topics(curation.topics.filter(is_blank=False).to_dicts(), merges.get(text, typed)):
        raise InputError(f"Topic {typed!r} is hidden by the setting topics.hide.")
    spellings = {word: topic for topic, top in topics.select("topic", "words").rows()[::-1] for word in top}
    spellings |= {word: topic for topic, name in names.items() for word in (name.casefold(), *words_of(name))}
    close = dict.fromkeys(spellings[word] for word in get_close_matches(text, spellings, _SUGGESTIONS, 0.7))
    hint = (
        f"Did you mean {_listed(names, close)}?"
        if close
        else f"The ids run from 0 to {max(names, default=0)}."
    )
    raise InputError(f"There is no topic {typed!r}. {hint} `influence topics` lists them.")


def _listed(names: dict[int, str], topics: Iterable[int]) -> str:
    return " or ".join(f"{topic} ({names[topic]})" for topic in topics)


def as_date(typed: date | str) -> date:
    try:
        day = datetime.fromisoformat(typed) if isinstance(typed, str) else typed
    except ValueError:
        raise InputError(f"{typed!r} is not a date. Write it as YYYY-MM-DD.") from None
    return day.date() if isinstance(day, datetime) else day


def find_interval(results: Results, typed: date | str) -> date:
    """The interval that holds a day. It may have no posts, and so be none of the results' own."""
    start = interval_start(as_date(typed), results.settings.interval)
    if not results.intervals[0] <= start <= results.intervals[-1]:
        raise InputError(f"{as_date(typed)} is outside the results, which {_span(results)}.")
    return start


def find_intervals(results: Results, since: Day, until: Day) -> list[date]:
    """The intervals that touch a range of days, which may be open at either end."""
    first = interval_start(as_date(since), results.settings.interval) if since else date.min
    last = as_date(until) if until else date.max
    if starts := [start for start in results.intervals if first <= start <= last]:
        return starts
    raise InputError(f"No interval lies in that range. The results {_span(results)}.")


def find_period(results: Results, at: Day, since: Day, until: Day) -> tuple[date | None, list[date] | None]:
    """The interval of `at`, or the intervals of a range, or neither."""
    if at and (since or until):
        raise InputError("Give either --at, or --from and --to.")
    interval = find_interval(results, at) if at else None
    return interval, find_intervals(results, since, until) if since or until else None


def _span(results: Results) -> str:
    return f"run from {results.intervals[0]} to {results.state.last_day}"


def find_user(results: Results, typed: str) -> str:
    """By id, or else by id or name in any letter case, with or without an @; or by an alias."""
    totals = results.scan_fit(TOTALS)
    if totals.filter(pl.col("user") == typed).select("user").head(1).collect().height:
        return typed
    if (person := by_handle(results.settings.aliases).get(handle(typed.strip()), typed)) != typed:
        return find_user(results, person)
    scored, names = totals.filter(topic=ALL_TOPICS).select("user", "score"), results.scan_fit(NAMES)
    text = handle(typed.strip())
    named = names.filter(goes_by(pl.col("name"), [typed.strip()])).collect()["user"]
    found = scored.filter(goes_by(pl.col("user"), [typed.strip()]) | is_among("user", named))
    matches = found.join(names, on="user", how="left").collect()
    if matches.height == 1:
        return matches["user"][0]
    if matches.height:
        best = matches.sort("score", "user", descending=True).head(10)
        raise InputError(f"{matches.height} people go by {typed!r}. Give an id: {_described(best)}.")
    known = scored.join(names, on="user", how="left")
    close = _similar(
        known.with_columns(handles(pl.col("user", "name")).name.prefix("plain_")).collect(), text
    )
    hint = f"Did you mean {_described(close)}?" if close.height else "Bots and excluded users have none."
    raise InputError(f"Nobody called {typed!r} has a score. {hint}")


def _similar(people: pl.DataFrame, text: str) -> pl.DataFrame:
    """Shared pairs of letters narrow the field, since comparing millions of names in full takes minutes."""
    spelling, pairs = pl.col("spelling"), {text[i : i + 2] for i in range(min(len(text), 40))}
    spelled = pl.concat(people.with_columns(spelling=column) for column in ("plain_user", "plain_name"))
    shared = pl.sum_horizontal(pl.lit(0), *(spelling.str.contains(pair, literal=True) for pair in pairs))
    likeness = shared / (spelling.str.len_chars() + len(text))
    candidates = spelled.drop_nulls("spelling").top_k(_CANDIDATES, by=[likeness, "score"])
    close = get_close_matches(text, set(candidates["spelling"]), _SUGGESTIONS)
    found = [candidates.filter(spelling == word) for word in close]
    found.append(candidates.filter(spelling.str.contains(text, literal=True)).sort("score", descending=True))
    return pl.concat(found).unique("user", keep="first", maintain_order=True).head(_SUGGESTIONS)


def _described(people: pl.DataFrame) -> str:
    rows = people.select("user", "name").iter_rows()
    return " or ".join(f"{user} ({name})" if name else user for user, name in rows)
