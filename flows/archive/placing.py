"""Gives every incoming row its place in the archive: as a post that it has, or as a new one.

The few that are contested are fingerprinted and matched, file by file.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import accumulate, count, pairwise
from pathlib import Path

import polars as pl

from data_contracts.tables.snapshot import IS_POST
from flows.archive.contest import contest
from flows.archive.fingerprints import fingerprints, suffix
from flows.archive.matching import Matcher, Numberings
from flows.archive.readings import Incoming
from flows.archive.sections import reused_ids, sections, turns
from flows.archive.sites import Sites
from flows.store.archive import SourceFile
from flows.store.ranges import Ranges, is_within, union

# So many more people under other names than under the same show another site; fewer, if post ids clash too.
_OTHER_NAMES, _OTHER_NAMES_WITH_CLASHES = 3, 1
_IDENTITY = ("serial", "post_id", "source_id", "numbering")


@dataclass
class Placed:
    """One file's place. `rows` has those that were compared with others, and what each turned out to be."""

    file: Incoming
    numbering: int | None
    site: int
    # The numbering of the posts that its comments are under, if they are in another file.
    thread_numbering: int | None
    rows: pl.DataFrame
    # Each further `row` that is the stored post `serial`.
    confirmed: pl.DataFrame


class Placing:
    """A new post's serial is its row's number, until `settled` closes the gaps that repeats leave."""

    def __init__(
        self,
        stored: pl.LazyFrame,
        dropped: Ranges,
        files: dict[str, SourceFile],
        incoming: Sequence[Incoming],
        text: pl.Expr,
        keeps_sites: bool = False,
    ) -> None:
        """`text` is what counts of a post's text when two are compared."""
        is_kept = ~is_within(pl.col("serial"), dropped) if dropped else pl.lit(True)
        groups = stored.group_by("numbering").agg(pl.min("site"), posts=(IS_POST & is_kept).sum())
        known = groups.drop_nulls().collect(engine="streaming")
        self._site_of: dict[int, int] = dict(known.select("numbering", "site").iter_rows())
        self._sizes = +Counter(dict(known.select("numbering", "posts").iter_rows()))
        self._own = {file.earlier.numbering for file in incoming if file.earlier.numbering is not None}
        self._site_of = {n: site for n, site in self._site_of.items() if n in self._sizes or n in self._own}
        self.entries, self._text = dict(files), text
        stored = stored.with_columns(
            name="post_id",
            post_id=pl.coalesce("source_id", "post_id"),
            author=pl.col("author").str.strip_suffix(suffix(pl.col("site"))),
        )
        self._sites = Sites(stored if keeps_sites else stored.filter(is_kept))
        stored = stored.filter(is_kept)
        contested, confirmed = contest(stored, incoming)
        self._held = (
            stored.filter(pl.col("serial").is_in(contested.implode()))
            .select("serial", "numbering", post_id="name", **fingerprints(text))
            .collect(engine="streaming")
        )
        self.files = [
            self._place(file, contested, own) for file, own in zip(incoming, confirmed, strict=True)
        ]
        repeats = [placed.rows.filter(pl.col("serial") != pl.col("row"))["row"] for placed in self.files]
        self.repeats = pl.concat(
            [pl.Series(dtype=pl.Int64), *repeats, *(own["row"] for own in confirmed)]
        ).sort()

    def settled(self, serials: pl.Series) -> pl.Series:
        return serials - self.repeats.search_sorted(serials)

    def holdings(self, placed: Placed) -> dict[str, Ranges]:
        """The serials that each of its sources holds."""
        starts = pl.Series(accumulate(placed.file.shares.values(), initial=placed.file.first))
        held = [[(first, end)] if first < end else [] for first, end in pairwise(self.settled(starts))]
        rows = pl.concat([placed.rows.select("row", "serial"), placed.confirmed])
        compared = pl.DataFrame(
            {"place": starts.search_sorted(rows["row"], "right") - 1, "serial": self.settled(rows["serial"])}
        ).sort("place", "serial")
        is_first = ((pl.col("place").diff() != 0) | (pl.col("serial").diff() > 1)).fill_null(True)
        lasts = compared.filter(is_first.shift(-1, fill_value=True))["serial"]
        for (place, first), last in zip(compared.filter(is_first).iter_rows(), lasts, strict=True):
            held[place].append((first, last + 1))
        return {name: union([ranges]) for name, ranges in zip(placed.file.shares, held, strict=True)}

    def _fingerprinted(self, file: Incoming, rows: pl.Series | None) -> pl.DataFrame:
        is_wanted = pl.lit(True) if rows is None else pl.col("row").is_in(rows.implode())
        wanted = file.scans() if rows is None else [chunk.scan() for chunk, _ in file.holding(rows)]
        scans = (
            scan.filter(is_wanted).select("row", **fingerprints(self._text))
            for scan in wanted or [file.scans()[0].clear()]
        )
        return pl.concat(scan.collect() for scan in scans)

    def _place(self, file: Incoming, contested: pl.Series, confirmed: pl.DataFrame) -> Placed:
        start, end = contested.search_sorted(pl.Series([file.first, file.end]))
        rows = self._fingerprinted(file, contested[start:end])
        groups = [(rows, file.end - file.first)]
        forums = dict(file.earlier.communities)
        if not file.has_global_ids and (forums or reused_ids(rows)):
            found = sections(self._fingerprinted(file, None), is_by_community=bool(forums))
            groups = [(section, section.height) for section in found]
        named = self._sites.names_in(file)
        leads = self._sites.leads(named)
        likely, placed, numberings, site = self._likely_numberings(file, leads), [], [], None
        for section, size in groups:
            forum = section["community"].first() if section["community"].n_unique() == 1 else None
            own = [forums[forum]] if isinstance(forum, str) and forum in forums else []
            rows, numbering, has_clashes = self._place_section(
                file, section, size, [*own, *likely], confirmed.height
            )
            if isinstance(forum, str) and numbering is not None and (forums or len(groups) > 1):
                forums[forum] = numbering
            if site is None:
                site = self._site(file, numbering, leads, has_clashes)
            if numbering is not None:
                self._site_of.setdefault(numbering, site)
            placed.append(rows)
            numberings.append(numbering)
        assert site is not None
        self._sites.add(site, named)
        threads = None
        if {"thread", "row_id"} & file.columns.keys():
            threads = next(iter(self._nearest_numberings(file, of_threads=True)), None)
        self.entries.pop(file.name, None)
        self.entries[file.name] = file.file.model_copy(
            update={"numbering": numberings[0], "communities": forums}
        )
        return Placed(file, numberings[0], site, threads, pl.concat(placed).sort("row"), confirmed)

    def _place_section(
        self, file: Incoming, rows: pl.DataFrame, size: int, likely: list[int], confirmed: int
    ) -> tuple[pl.DataFrame, int | None, bool]:
        rows = rows.with_columns(original=pl.col("row").first().over("id", "author", "time", "text"))
        distinct = rows.filter(pl.col("row") == pl.col("original")).drop("original")
        placed, numbering, has_clashes = [], None, False
        for turn, new in enumerate(turns(distinct)):
            is_near = pl.col("id").is_in(new["id"].implode()) | pl.col("slot").is_in(new["slot"].implode())
            was_here = is_within(pl.col("serial"), file.earlier.holds)
            old = self._held.filter(is_near | (was_here & file.is_read_differently))
            if turn:  # what another row of this file is, under another id, this one cannot be
                old = old.filter(pl.col("id").is_in(new["id"].implode()))
            # The rest of an author's day matters only if it has the same words, or was in this file.
            is_alike = pl.col("id").is_in(new["id"].implode()) | pl.col("text").is_in(new["text"].implode())
            old = old.with_columns(was_here=was_here).filter(is_alike | pl.col("was_here"))
            taken = self._sizes.keys() | self._own
            match = Matcher(new, old, file, size, confirmed).match(Numberings(self._sizes, likely, taken))
            if not turn:
                numbering, has_clashes = match.numbering, match.has_clashes
                if numbering is not None:
                    self._sizes[numbering] += size - confirmed - match.pairs.height
            placed.append(self._named(new, old, match.pairs, numbering))
        found = pl.concat(placed).rename({"row": "original"})
        own = rows.select("row", "original", "time", "edits", own_id="source_id")
        section = {
            "section": pl.lit(rows["row"].min(), pl.Int64),
            "own_numbering": pl.lit(numbering, pl.Int32),
        }
        return own.join(found, on="original").drop("original").with_columns(**section), numbering, has_clashes

    def _named(
        self, new: pl.DataFrame, old: pl.DataFrame, pairs: pl.DataFrame, numbering: int | None
    ) -> pl.DataFrame:
        """A known post keeps its id, unless it had none. A new one takes its source's, made unique."""
        is_renumbered = pl.col("id") != pl.col("id_old")
        known = pairs.join(old.select(*_IDENTITY, "was_here", id_old="id"), on="serial").join(
            new.select("row", "id"), on="row"
        )
        kept = known.filter(pl.col("numbering").is_not_null() | (numbering is None))
        number, post_id = pl.lit(numbering, pl.Int32), pl.col("post_id")
        others = (
            new.join(kept, on="row", how="anti", maintain_order="left")
            .join(pairs, on="row", how="left", maintain_order="left")
            .with_columns(pl.col("serial").fill_null(pl.col("row")), numbering=number)
            .with_columns(post_id=pl.col("source_id") + suffix(pl.col("numbering")))
        )
        in_use = old.filter("is_post")["post_id"].implode()
        is_taken = pl.col("is_post") & (post_id.is_in(in_use) | ~post_id.is_first_distinct())
        others = others.with_columns(
            pl.when(is_taken).then(pl.format("{}~~{}", post_id, "serial")).otherwise(post_id).alias("post_id")
        )
        self._held = pl.concat([self._held, others.filter(serial=pl.col("row")).select(self._held.columns)])
        # A copy under other ids says nothing new, unless it is the same file's.
        is_copy = is_renumbered & ~pl.col("was_here")
        return pl.concat(
            [
                kept.select("row", *_IDENTITY, is_renumbered=is_renumbered, is_copy=is_copy),
                others.select("row", *_IDENTITY, is_renumbered=False, is_copy=False),
            ]
        )

    def _nearest_numberings(self, file: Incoming, *, of_threads: bool = False) -> dict[int, str]:
        """Each numbering's latest file, the one whose path is most like this file's first."""
        latest = {
            known.numbering: name
            for name, known in self.entries.items()
            if known.numbering is not None
            and known.numbering in self._sizes
            and not (of_threads and {"thread", "row_id"} & (known.summary or {}).get("columns", {}).keys())
        }
        if len(latest) < 2:
            return latest
        likeness = {n: SequenceMatcher(None, name, file.name).ratio() for n, name in latest.items()}
        return {n: latest[n] for n in sorted(latest, key=lambda n: (-likeness[n], n))}

    def _likely_numberings(self, file: Incoming, leads: dict[int, int]) -> list[int]:
        """Those that the file continues unless its ids clash with them."""
        if file.has_global_ids:
            return [0]
        nearest = self._nearest_numberings(file)

        def is_possible(number: int) -> bool:
            lead = leads.get(self._site_of[number], 0)
            if file.is_whole_site:
                return lead > 0 or (
                    lead == 0 and Path(nearest.get(number, "")).parent == Path(file.name).parent
                )
            return lead > -_OTHER_NAMES

        own = [] if file.earlier.numbering is None else [file.earlier.numbering]
        return [*own, *filter(is_possible, [*nearest, *sorted(self._sizes)])]

    def _site(self, file: Incoming, numbering: int | None, leads: dict[int, int], has_clashes: bool) -> int:
        if numbering in self._site_of:
            return self._site_of[numbering]
        if leads and max(leads.values()) > 0:
            return max(sorted(leads), key=leads.__getitem__)
        # A file that is overwritten with new row numbers is still of its site.
        if file.earlier.numbering in self._site_of and not file.is_whole_site:
            return self._site_of[file.earlier.numbering]
        least = _OTHER_NAMES_WITH_CLASHES if has_clashes else _OTHER_NAMES
        others = {site for site, lead in leads.items() if lead <= -least}
        others |= set(self._site_of.values()) if file.is_whole_site else set()
        return next(site for site in count() if site not in others)
