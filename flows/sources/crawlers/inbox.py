"""A server's folder in the inbox: its day files, and what is on the way into them.

A page is saved before the ledger that counts on it, and day files are merged by post id. So a crawl that is
killed at any point neither loses nor doubles a post.
"""

import re
import time
from collections.abc import Callable, Iterable, Mapping
from datetime import date
from pathlib import Path
from urllib.parse import urlsplit

import polars as pl

from data_contracts.settings import CrawlSettings
from data_contracts.tables.snapshot import IS_POST, RECORDS, REFERRED_AUTHORS
from flows.sources.crawlers.ledger import Ledger
from flows.sources.crawlers.span import POST_DAY, Span
from flows.sources.formats.reposts import repost_id
from flows.store.files import (
    DRAFT_PREFIX,
    digest_of,
    make_folder,
    parquet_bytes,
    read_parquet,
    remove,
    replace_file,
    scan_parquet,
)

Keep = Callable[[pl.DataFrame], pl.DataFrame]
_DAYS, _LEDGERS = "[0-9][0-9][0-9][0-9]-??-??.parquet", ".ledgers/[!.]*.json"


def home_of(spec: CrawlSettings, folder: Path) -> Path:
    """A server's targets share its day files, so adding a target fetches only that one."""
    parts = urlsplit(spec.url or "")
    # One host may serve several forums.
    server = parts.netloc + (parts.path if spec.service == "discourse" else "")
    return folder / f"{spec.service}-{re.sub(r'[^a-z0-9.]+', '-', server.lower())}".strip("-")


def crawled_files(spec: CrawlSettings, folder: Path) -> list[Path]:
    return sorted(home_of(spec, folder).glob(_DAYS))


def drop_watches(folder: Path, keep: Keep) -> None:
    """Stop revisiting the stored posts that `keep` drops: a ledger has their ids."""
    for path in folder.glob(f"*/.ledgers/{DRAFT_PREFIX}*"):
        remove(path)
    for home in folder.glob("*/"):
        ledgers = {path: Ledger.load(path) for path in home.glob(_LEDGERS)}
        watched = [key for ledger in ledgers.values() for key in ledger.watches]
        files = [path for path in home.rglob("*.parquet") if not path.name.startswith(DRAFT_PREFIX)]
        posts = _scan(files if watched else []).filter(IS_POST, pl.col("post_id").is_in(watched)).collect()
        kept = set(keep(posts)["post_id"])
        for path, ledger in ledgers.items():
            if not ledger.watches.keys() <= kept:
                ledger.watches = {key: watch for key, watch in ledger.watches.items() if key in kept}
                ledger.save(path)


class Inbox:
    def __init__(self, home: Path, keep: Keep, renames: Mapping[str, str]) -> None:
        self._home, self._keep, self._renames = home, keep, renames
        self._pages = home / ".pages"
        # Answers that are dated outside the range wait here: their counts will not move again.
        self._outside = home / ".outside.parquet"
        self._unsaved: list[pl.DataFrame] = []
        make_folder(home / ".ledgers")
        if not self._pages.exists():
            self._forget_lost_days()
            make_folder(self._pages)

    def ledger_path(self, target: str) -> Path:
        return self._home / ".ledgers" / f"{digest_of(target)}.json"

    def add(self, records: pl.DataFrame) -> pl.DataFrame:
        """Returns what is kept of them."""
        records = self._cleaned(records)
        self._unsaved += [records] if records.height else []
        return records

    def save(self) -> None:
        if self._unsaved:
            _write(pl.concat(self._unsaved), self._pages / f"{time.time_ns()}.parquet")
        self._unsaved = []

    def size(self, span: Span) -> int:
        files = [path for path in map(self._day_file, span.days()) if path.exists()]
        return _scan(files).filter(IS_POST).select(pl.len()).collect().item()

    def file(self, days: Iterable[date], refetch_from: date) -> None:
        """Merge the pages into the files of `days` and those that exist. A quiet day gets an empty one."""
        self.save()
        filed = {date.fromisoformat(path.stem): path for path in self._home.glob(_DAYS)}
        wanted = {*days, *filed}
        by_day: dict[date, list[Path]] = {day: [] for day in wanted - filed.keys()}
        by_day |= {day: [] for day, path in filed.items() if self._renames and self._is_misnamed(path)}
        sources = [
            path for path in [self._outside, *sorted(self._pages.glob("[0-9]*.parquet"))] if path.exists()
        ]
        for path in sources:
            for day in wanted.intersection(_scan([path]).select(POST_DAY.unique()).collect().to_series()):
                by_day.setdefault(day, []).append(path)
        doubles = _doubled_reposts(_scan(sources), _scan([*filed.values(), *sources]))
        for day, paths in by_day.items():
            old = _scan([filed[day]] if day in filed else []).collect()
            new = _scan(paths).filter(POST_DAY.eq(day), ~pl.col("post_id").is_in(doubles)).collect()
            # A settled day only gains posts: new like counts would refit every interval after it.
            merged = self._merged([old, new] if day >= refetch_from else [new, old])
            if day not in filed or not merged.equals(old):
                _write(merged, self._day_file(day))
        outside = _scan(sources).filter(~POST_DAY.is_in(sorted(wanted))).collect()
        if outside.height:
            _write(self._merged([outside]), self._outside)
        else:
            remove(self._outside)
        remove(self._pages)

    def _merged(self, frames: list[pl.DataFrame]) -> pl.DataFrame:
        """The latest edit wins, then the earliest time, as in the archive, and then the last reading."""
        rows = pl.concat(frames).sort(
            pl.col("other_ids").list.len(), "created_at", descending=[False, True], maintain_order=True
        )
        key = "post_id", "is_embedded"
        rows = rows.filter(pl.struct(*key, POST_DAY).is_last_distinct())
        return self._cleaned(rows).sort("created_at", *key)

    def _cleaned(self, records: pl.DataFrame) -> pl.DataFrame:
        """Someone may have been forgotten under either id."""
        records = self._keep(records)
        return self._keep(self._renamed(records)) if self._renames else records

    def _renamed(self, records: pl.DataFrame) -> pl.DataFrame:
        def right(people: pl.Expr) -> pl.Expr:
            for old, new in self._renames.items():
                people = (
                    pl.when(people.str.ends_with(old))
                    .then(people.str.strip_suffix(old) + new)
                    .otherwise(people)
                )
            return people

        return records.with_columns(
            *(right(pl.col(column)).alias(column) for column in ("author", *REFERRED_AUTHORS)),
            pl.col("mentions").list.eval(right(pl.element())),
        )

    def _is_misnamed(self, path: Path) -> bool:
        people = read_parquet(path, columns=["author", *REFERRED_AUTHORS, "mentions"])
        return not self._renamed(people).equals(people)

    def _forget_lost_days(self) -> None:
        """A day whose file is gone or unreadable is fetched again, with the answers that it may have held."""
        sound = set()
        for path in [*self._home.glob(_DAYS), *self._home.glob(self._outside.name)]:
            try:
                scan_parquet(path).collect_schema()
                sound.add(path)
            except pl.exceptions.PolarsError:
                remove(path)
        for path in self._home.glob(_LEDGERS):
            ledger = Ledger.load(path)
            if lost := [day for day in ledger.days if self._day_file(day) not in sound]:
                ledger.lose(lost)
                ledger.save(path)

    def _day_file(self, day: date) -> Path:
        return self._home / f"{day}.parquet"


def _doubled_reposts(new: pl.LazyFrame, known: pl.LazyFrame) -> list[str]:
    """Ids of reposts from a list of reposters that are also there under the service's own id."""
    made_up = repost_id(pl.col("author"), pl.col("repost_of"))
    own = known.filter(pl.col("post_id") != made_up).select(post_id=made_up)
    return new.select("post_id").join(own, on="post_id", how="semi").collect()["post_id"].to_list()


def _scan(paths: list[Path]) -> pl.LazyFrame:
    return scan_parquet(paths, schema=RECORDS.schema) if paths else RECORDS.empty().lazy()


def _write(records: pl.DataFrame, path: Path) -> None:
    replace_file(path, parquet_bytes(RECORDS.conform(records)))
