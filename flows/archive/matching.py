"""Decides which of a file's rows are posts that the archive already has.

An id alone proves nothing: it may be a row number, or another forum's. So the rows that share an id with a
stored post vote on whether the file numbers its posts as that post's source does. Where the evidence leaves
a doubt both posts are kept, since a double can be mended and a loss cannot.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain, count
from typing import NamedTuple

import polars as pl

from flows.archive.fingerprints import DAY, HOUR, MINUTE, NO_PAIRS, is_cut_from, pair
from flows.archive.readings import Incoming

# A few reused ids are flaws in an export. This share of the smaller side shows another numbering.
CLASH_SHARE = 0.1
# People repeat "+1" or "thanks" within a day, but seldom this many bytes.
_WORDY = 25


class Numberings(NamedTuple):
    """How many posts each has, those that the file may join in order of likelihood, and those spoken for."""

    sizes: Mapping[int, int]
    likely: Sequence[int]
    taken: set[int]


class Match(NamedTuple):
    pairs: pl.DataFrame  # `row` is the stored post `serial`
    numbering: int | None
    has_clashes: bool


def _same(name: str) -> pl.Expr:
    """An unknown value contradicts nothing."""
    return (pl.col(name) == pl.col(f"{name}_old")).fill_null(True)


_TIME, _OLD_TIME = pl.col("time"), pl.col("time_old")
_SAME_TIME = is_cut_from(_TIME, _OLD_TIME) | is_cut_from(_OLD_TIME, _TIME)
# Zones differ by quarters of an hour, give or take the seconds that one copy has lost.
_SHIFT = (_TIME - _OLD_TIME).abs() + MINUTE
_IS_REZONED = (_SHIFT < 15 * HOUR) & (_SHIFT % (15 * MINUTE) < 2 * MINUTE)
_IS_REZONED &= (_SHIFT % MINUTE == 0) | (_TIME % MINUTE == 0) | (_OLD_TIME % MINUTE == 0)


class Matcher:
    """`new` and `old` hold fingerprints. An old row `was_here` if the file held it when last read.

    `confirmed` more of the file's `size` rows are known to be those that it held.
    """

    def __init__(
        self, new: pl.DataFrame, old: pl.DataFrame, file: Incoming, size: int, confirmed: int
    ) -> None:
        self._new, self._old, self._file, self._size = new, old, file, size
        self._confirmed = confirmed
        self._found: list[pl.DataFrame] = []
        # Dates that were given a zone, or noon, show one time of day, or two with summer time.
        has_clock = (new["time"] % DAY).n_unique() > 2
        timed = [(time % DAY != 0) & (has_clock | (time % (HOUR // 2) != 0)) for time in (_TIME, _OLD_TIME)]
        self._is_timed = pl.all_horizontal(timed)

    def match(self, numberings: Numberings) -> Match:
        if self._old.is_empty():
            return Match(NO_PAIRS, self._first_possible(numberings.likely, numberings), False)
        self._accept(self._new.filter(~pl.col("is_post")).join(self._old, on="id"))
        self._new, self._old = self._new.filter("is_post"), self._old.filter("is_post")
        same = self._paired("id", "author", "text")
        self._accept(same)
        twins = self._paired("author", "text").filter(_same("community"))
        namesakes = self._sharing_an_id(twins)
        numbering, is_credible, rejected, clashing = self._vote(same, namesakes, numberings)
        self._accept(self._renumbered(twins, numbering, clashing))
        old_numbering = pl.col("numbering_old")
        is_edit = pl.col("is_sure") | (
            pl.col("is_likely") & old_numbering.eq_missing(numbering) & is_credible
        )
        is_edit &= ~old_numbering.is_in(rejected).fill_null(False)
        edits = namesakes.filter(is_edit).sort(old_numbering.ne_missing(numbering), "row", "serial")
        self._accept(edits)
        if clashing or not self._file.has_ids or self._file.is_read_differently:
            self._match_within_the_file()
        return Match(pl.concat(self._found), numbering, bool(clashing))

    def _paired(self, *on: str, by_time: bool = True) -> pl.DataFrame:
        pairs = pair(self._new, self._old, on, by_time=by_time)
        return pairs.join(self._new, on="row").join(_suffixed(self._old), on="serial")

    def _accept(self, pairs: pl.DataFrame) -> None:
        pairs = pairs.select("row", "serial").filter(
            pl.col("row").is_in(self._new["row"].implode()),
            pl.col("serial").is_in(self._old["serial"].implode()),
        )
        pairs = pairs.filter(pl.col("row").is_first_distinct()).filter(pl.col("serial").is_first_distinct())
        self._found.append(pairs)
        self._new = self._new.join(pairs, on="row", how="anti", maintain_order="left")
        self._old = self._old.join(pairs, on="serial", how="anti", maintain_order="left")

    def _sharing_an_id(self, twins: pl.DataFrame) -> pl.DataFrame:
        """Each pair with whether it `is_sure` or `is_likely` to be one post, edited."""
        old = self._old.unique(["numbering", "id"], keep="last", maintain_order=True)
        pairs = self._new.join(_suffixed(old), left_on="id", right_on="id_old")
        author, time, text = _same("author"), _SAME_TIME, _same("text")
        moment = time & self._is_timed
        is_sure = pl.any_horizontal(
            (author | time | text) & self._file.has_global_ids,
            pl.col("is_long") & (moment | text),
            author & _same("author_name") & (moment | (text & _IS_REZONED)),
            pl.col("was_here_old") & time & text,
        )
        # A row that was cut off within its time has no text.
        is_cut_off = pl.col("was_here_old") & (pl.min_horizontal("length", "length_old") == 0)
        is_likely = (pl.sum_horizontal(author, time, text | is_cut_off) >= 2) & _same("community")
        # One that is found whole under another id was not edited into the other.
        is_free = self._file.has_global_ids | ~(
            pl.col("row").is_in(twins["row"].implode()) | pl.col("serial").is_in(twins["serial"].implode())
        )
        return pairs.with_columns(is_sure=is_sure & is_free, is_likely=is_likely & ~is_sure & is_free)

    def _vote(
        self, same: pl.DataFrame, namesakes: pl.DataFrame, numberings: Numberings
    ) -> tuple[int | None, bool, list[int], list[int]]:
        """The file's numbering, whether its likely edits are credible, those rejected, those that clash."""

        def tally(pairs: pl.DataFrame) -> Counter[int]:
            return Counter(dict(pairs["numbering_old"].drop_nulls().value_counts().iter_rows()))

        ayes, likely = tally(same) + tally(namesakes.filter("is_sure")), tally(namesakes.filter("is_likely"))
        # A row that is one stored post speaks against every other that has its id.
        rivals = same.select("id").join(self._old.unique(["numbering", "id"]), on="id")
        noes = tally(namesakes.filter(~pl.col("is_sure"))) + tally(
            rivals.rename({"numbering": "numbering_old"})
        )
        timed = tally(namesakes.filter("is_likely", _SAME_TIME, self._is_timed))
        smaller = {number: min(self._size, numberings.sizes[number]) for number in noes}
        # Edits are the exception. Where most shared ids would be edits, they are other posts.
        credible = [
            n
            for n in likely
            if noes[n] <= ayes[n] or 2 * noes[n] < smaller[n] or (ayes[n] and timed[n] == noes[n])
        ]
        for number in credible:
            ayes[number] += likely[number]
            noes[number] -= likely[number]
        rejected = {n for n in +noes if noes[n] > ayes[n] and noes[n] >= CLASH_SHARE * smaller[n]}
        choices = [*sorted(ayes, key=lambda number: (-ayes[number], number)), *numberings.likely]
        chosen = self._first_possible([number for number in choices if number not in rejected], numberings)
        return chosen, chosen in credible, list(rejected), list(+noes)

    def _first_possible(self, choices: Sequence[int], numberings: Numberings) -> int | None:
        unused = (number for number in count() if number not in numberings.taken)
        return next(chain(choices, unused)) if self._file.has_ids else None

    def _renumbered(self, twins: pl.DataFrame, numbering: int | None, clashing: list[int]) -> pl.DataFrame:
        """Equal posts under two ids are one only if the ids are in doubt: people do repeat themselves."""
        old_numbering = pl.col("numbering_old")
        if twins.is_empty() or not self._file.has_ids:
            return twins
        if self._file.has_global_ids:
            return twins.filter(old_numbering.is_null())
        alongside = self._new.filter(_TIME.is_between(twins["time"].min(), twins["time"].max())).height
        has_clash = old_numbering.is_in(clashing) | (old_numbering != numbering)
        is_in_doubt = has_clash | (alongside < 2 * twins.height)
        is_telling = has_clash & (self._is_timed | (pl.col("length") >= _WORDY))
        is_no_chance = pl.col("was_here_old") | is_telling | (twins["text"].n_unique() > 1)
        return twins.filter(old_numbering.is_null() | (is_in_doubt & is_no_chance))

    def _match_within_the_file(self) -> None:
        """With no id to go by, a row in another's place in the file may be its edit or a new reading."""
        self._old = self._old.filter("was_here")
        held = sum(end - start for start, end in self._file.earlier.holds)

        def is_mostly_kept(further: int = 0) -> bool:
            return 2 * (sum(map(len, self._found)) + self._confirmed + further) > held

        rezoned = self._paired("author", "text", by_time=False).filter(_IS_REZONED)
        if is_mostly_kept(len(rezoned)) and rezoned["text"].n_unique() > len(rezoned) / 2:
            self._accept(rezoned)
        in_place = self._paired("author").filter(self._is_timed, pl.col("author").is_not_null())
        has_seconds = (_TIME % MINUTE != 0) & (_OLD_TIME % MINUTE != 0)
        self._accept(in_place.filter(has_seconds | is_mostly_kept(len(in_place))))
        if self._file.is_read_differently:
            for on, by_time in ((["text"], True), (["author", "text"], False), (["id"], True)):
                if is_mostly_kept(len(pairs := self._paired(*on, by_time=by_time))):
                    self._accept(pairs)


def _suffixed(old: pl.DataFrame) -> pl.DataFrame:
    return old.select("serial", pl.exclude("serial").name.suffix("_old"))
