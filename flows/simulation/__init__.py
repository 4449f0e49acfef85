"""A made-up community whose topics, influencers and event are known."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from data_contracts.errors import InputError
from data_contracts.tables.adjacency import ENGAGEMENT_TYPES
from flows.simulation.language import EVENT_THEME, EVENT_WORDS, THEMES, Language, draw
from flows.store.files import drafting

FIRST_DAY = date(2024, 1, 1)
MIN_USERS, MIN_DAILY_POSTS = 100, 20
_MICROSECONDS_A_DAY = 86_400_000_000
# Each theme's planted influencers, by their share of its attention.
_ATTENTION = (0.18, 0.12, 0.08)
_ORDINARY_ATTENTION = 0.05
_ORIGINAL_SHARE, _AT_HOME, _EVENT_ATTENTION = 0.4, 0.85, 0.5
_BULK_ACCOUNTS, _RING_ACCOUNTS, _NOISE_SHARE = 2, 4, 0.02
_TYPE_SHARES = np.array([0.45, 0.25, 0.15, 0.15])
_BUZZ_MEMORY, _BUZZ_SIZE = 0.5, 0.8


@dataclass(frozen=True)
class Truth:
    influencers: dict[str, list[str]]  # by theme, strongest first; a theme's name is its commonest word
    event_user: str
    event_day: date
    event_theme: str
    event_words: tuple[str, ...]
    bulk_posters: list[str]
    ring: list[str]
    leading_type: str


class Community:
    """Activity and appeal are heavy-tailed, and appeal drifts from day to day.

    Acts of `leading_type` follow the next day's appeal, so that type alone foretells engagement.
    Bulk posters are never answered, and the ring's accounts answer only one another.
    """

    def __init__(
        self, users: int, posts: int, intervals: int, seed: int = 0, leading_type: str = "quote"
    ) -> None:
        if users < MIN_USERS or intervals < 1 or posts < MIN_DAILY_POSTS * intervals:
            raise InputError(
                f"A simulation needs {MIN_USERS} users, and {MIN_DAILY_POSTS} posts for each interval."
            )
        self._rng = rng = np.random.default_rng(seed)
        self._daily = np.diff(np.linspace(0, posts, intervals + 1).astype(int))
        self._language = Language(posts)
        self._names = pl.select(pl.format("user{}", pl.int_range(users))).to_series()
        self._home = rng.integers(len(THEMES), size=users)
        self._activity = 1 + rng.pareto(1.8, users).clip(max=users / 100)
        self._appeal = rng.lognormal(0, 1, users)

        planted = iter(rng.permutation(users))
        self._stars = np.fromiter(planted, int, len(THEMES) * len(_ATTENTION)).reshape(len(THEMES), -1)
        self._bulk, self._ring = (np.fromiter(planted, int, n) for n in (_BULK_ACCOUNTS, _RING_ACCOUNTS))
        self._witness, self._event_day = int(next(planted)), int(0.7 * intervals)
        self._home[self._stars] = np.arange(len(THEMES))[:, None]
        self._home[self._witness] = list(THEMES).index(EVENT_THEME)
        self._home[self._ring] = self._home[self._ring[0]]
        self._activity[[*self._bulk, *self._ring, self._witness]] = 0
        self.truth = Truth(
            {theme: self._names[stars].to_list() for theme, stars in zip(THEMES, self._stars, strict=True)},
            self._names[self._witness],
            FIRST_DAY + timedelta(self._event_day),
            EVENT_THEME,
            EVENT_WORDS,
            self._names[self._bulk].to_list(),
            self._names[self._ring].to_list(),
            leading_type,
        )

    def days(self) -> Iterator[pl.DataFrame]:
        """Each day's posts as a plain input table. A community is drawn once."""
        buzz = self._rng.standard_normal(len(self._home))
        for day, count in enumerate(self._daily):
            later = _BUZZ_MEMORY * buzz + np.sqrt(1 - _BUZZ_MEMORY**2) * self._rng.standard_normal(len(buzz))
            yield self._day(day, count, buzz, later)
            buzz = later

    def _originals(self, day: int, count: int, noise: int) -> tuple[np.ndarray, np.ndarray]:
        """Authors and themes: the planted accounts' posts, then everyone's."""
        rng = self._rng
        witness = [self._witness] * (day == self._event_day)
        planted = np.array([*witness, *self._stars.T.ravel(), *self._ring, *rng.choice(self._bulk, noise)])[
            :count
        ]
        authors = np.concatenate([planted, draw(self._activity, count - len(planted), rng)])
        is_away = (rng.random(count) > _AT_HOME) & (np.arange(count) >= len(planted))
        return authors, np.where(is_away, rng.integers(len(THEMES), size=count), self._home[authors])

    def _attention(self, authors: np.ndarray, themes: np.ndarray, buzz: np.ndarray) -> np.ndarray:
        """How likely each original is to be acted on."""
        is_star = np.isin(authors, self._stars) & (themes == self._home[authors])
        pull = (
            self._appeal[authors]
            * np.exp(_BUZZ_SIZE * buzz[authors])
            * (self._activity[authors] > 0)
            * ~is_star
        )
        pull *= (1 - sum(_ATTENTION)) / np.bincount(themes, pull, len(THEMES)).clip(1e-9)[themes]
        # Or chance would raise someone above those who were planted.
        pull /= np.maximum(np.bincount(authors, pull)[authors] / _ORDINARY_ATTENTION, 1)
        fame = np.zeros(len(self._home))
        fame[self._stars] = _ATTENTION
        stars = authors[is_star]
        pull[is_star] = fame[stars] * np.exp(_BUZZ_SIZE / 2 * buzz[stars]) / np.bincount(stars)[stars]
        return np.where(authors == self._witness, _EVENT_ATTENTION, pull)

    def _actors(self, themes: np.ndarray) -> np.ndarray:
        actors = draw(self._activity, len(themes), self._rng)
        is_local = self._rng.random(len(themes)) < _AT_HOME
        for theme in range(len(THEMES)):
            rows = np.flatnonzero(is_local & (themes == theme))
            actors[rows] = draw(self._activity * (self._home == theme), len(rows), self._rng)
        return actors

    def _day(self, day: int, count: int, buzz: np.ndarray, later: np.ndarray) -> pl.DataFrame:
        rng, noise, originals = self._rng, int(_NOISE_SHARE * count), int(_ORIGINAL_SHARE * count)
        authors, themes = self._originals(day, originals, noise)
        ring_posts = np.flatnonzero(np.isin(authors, self._ring))
        noise *= len(ring_posts) > 0
        types = draw(_TYPE_SHARES, count - originals - noise, rng)
        targets = draw(self._attention(authors, themes, buzz), len(types), rng)
        leads = types == ENGAGEMENT_TYPES.index(self.truth.leading_type)
        targets[leads] = draw(self._attention(authors, themes, later), int(leads.sum()), rng)
        actors = np.concatenate([self._actors(themes[targets]), rng.choice(self._ring, noise)])
        targets = np.concatenate([targets, rng.choice(ring_posts, noise)]).astype(int)

        # An original is its own source; an act's source is its target.
        source = np.concatenate([np.arange(originals), targets])
        kind = np.concatenate([np.full(originals, -1), types, np.zeros(noise, int)])
        moments = rng.random(originals)[source]
        moments[originals:] += (1 - moments[originals:]) * rng.random(len(targets)) ** 3
        texts = self._language.write(themes[source], authors[source] == self._witness, rng)
        midnight = datetime.combine(FIRST_DAY + timedelta(day), datetime.min.time(), UTC)
        posts = pl.DataFrame(
            {
                "author": self._names.gather(np.concatenate([authors, actors])),
                "offset": (moments * _MICROSECONDS_A_DAY).astype(np.int64),
                "text": texts,
                "source": source,
                "kind": kind,
            }
        ).with_columns(post_id=pl.format("p{}-{}", pl.lit(day), pl.int_range(pl.len())))

        def from_source(column: str, if_type: str) -> pl.Expr:
            return pl.when(pl.col("kind") == ENGAGEMENT_TYPES.index(if_type)).then(
                pl.col(column).gather("source")
            )

        return posts.select(
            "post_id",
            "author",
            created_at=pl.lit(midnight) + pl.duration(microseconds="offset"),
            text=pl.coalesce(
                from_source("text", "repost"),
                "@" + from_source("author", "mention") + " " + pl.col("text"),
                "text",
            ),
            reply_to=from_source("post_id", "reply"),
            repost_of=from_source("post_id", "repost"),
            quote_of=from_source("post_id", "quote"),
        ).sort("created_at", "post_id")


def simulate(file: str | Path, *, users: int, posts: int, intervals: int, seed: int = 0) -> Truth:
    """Write a community's posts to a .parquet, .csv or .jsonl file, a day in memory at a time."""
    path = Path(file)
    sinks = {".parquet": "sink_parquet", ".csv": "sink_csv", ".jsonl": "sink_ndjson"}
    if path.suffix.lower() not in sinks:
        raise InputError(f"{path.name}: the name must end in one of {', '.join(sinks)}.")
    community = Community(users, posts, intervals, seed)
    with drafting(path) as draft:
        days = [draft.with_name(str(day)) for day in range(intervals)]
        for day, frame in zip(days, community.days(), strict=True):
            frame.write_parquet(day, compression="lz4")
        getattr(pl.scan_parquet(days, glob=False), sinks[path.suffix.lower()])(draft)
    return community.truth
