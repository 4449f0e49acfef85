"""One change of the archive: the readings go in, and only what was explicitly asked for goes out."""

from collections.abc import Collection, Mapping, Sequence, Set
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from data_contracts.errors import InputError, StoreError
from data_contracts.tables.snapshot import IS_POST
from flows.archive.erasure import Deleted, Traces
from flows.archive.parts import Parts
from flows.archive.placing import Placing
from flows.archive.readings import Incoming
from flows.archive.upserting import new_and_changed
from flows.sources import markup
from flows.store.archive import Archive, Catalogue, SourceFile
from flows.store.forgotten import Forgotten
from flows.store.outputs import Draft, Output
from flows.store.ranges import Ranges, difference, is_within, ranges_of, union

# A mirror that loses more than this, and more than a few posts, is more likely broken than pruned.
_MIRROR_LOSS, _FEW_POSTS = 0.1, 2


@dataclass(frozen=True)
class Change:
    archive: Archive
    catalogue: Catalogue
    forgotten: Forgotten
    root: Path
    readings: Mapping[str, Output]
    # The sources' files as they are now, and this command's frames.
    present: Collection[str] = ()
    # Files, present or gone, whose losses are deletions.
    mirrors: Set[str] = frozenset()
    # Keep only what is `present`. The files `elsewhere` are no sources now, but still hold what they held.
    is_restart: bool = False
    elsewhere: Collection[str] = ()
    accepts_loss: bool = False
    damaged: Sequence[str] = ()


def merge(change: Change, draft: Draft) -> tuple[Catalogue, dict[str, int]]:
    """Write the new parts into `draft`. Returns the catalogue that makes them count, and what it changes."""
    before = _without_damaged(change)
    parts = Parts(change.archive.folder, before, draft)
    files, incoming = _incoming(change, before)
    # The same bytes under other settings or a newer reader: the new reading stands in place of the old.
    reread = [file.name for file in incoming if file.file.content == file.earlier.content]
    dropped = difference(before.held_by(reread), before.held_by(before.files.keys() - reread))
    placing = _place(change, parts, files, incoming, dropped)
    if unwanted := _unwanted(change, parts, files, dropped):
        dropped = union([dropped, unwanted])
        placing = _place(change, parts, files, incoming, dropped)  # their ids are free again

    untouched = Parts(change.archive.folder, before, draft)
    replaced, has_notices = [dropped], False

    def stored(serials: pl.Series) -> pl.DataFrame:
        wanted = ranges_of(serials)
        return untouched.scan(untouched.holding(wanted)).filter(is_within(pl.col("serial"), wanted)).collect()

    for rows in new_and_changed(placing, before.next_serial, stored) if placing else ():
        parts.add(rows)
        replaced.append(ranges_of(rows["serial"].filter(rows["serial"] < before.next_serial)))
        has_notices |= rows["is_deletion"].any() or rows["other_ids"].is_not_null().any()
    gone = union(replaced)
    for name in untouched.holding(gone):
        parts.rewrite(name, lambda rows: rows.filter(~is_within(pl.col("serial"), gone)))
    parts.flush()
    _erase(change, parts, has_notices)

    catalogue = parts.catalogue
    if placing:
        catalogue.next_serial = placing.settled(pl.Series([incoming[-1].end])).item()
    left = {
        name for name in files if name not in change.present and (change.is_restart or name in change.mirrors)
    }
    catalogue.files = {name: file for name, file in files.items() if name not in left}
    catalogue.forgotten = change.forgotten.version
    return catalogue, parts.changes()


def _incoming(change: Change, before: Catalogue) -> tuple[dict[str, SourceFile], list[Incoming]]:
    """Every file's entry, and the readings that need placing."""
    files, incoming, first = dict(before.files), [], before.next_serial
    by_content = {(file.content, file.reader): file for file in files.values() if file.content and file.holds}
    for name, reading in change.readings.items():
        file = Incoming.of(name, change.root, reading, before.files.get(name), first)
        # A file that was only moved has nothing new, and must not undo later edits.
        moved = by_content.get((file.file.content, file.file.reader))
        files[name] = moved.model_copy(update={"stamp": file.file.stamp}) if moved else file.file
        if file.chunks and not moved:
            incoming.append(file)
            first = file.end
    return files, incoming


def _place(
    change: Change, parts: Parts, files: dict[str, SourceFile], incoming: list[Incoming], dropped: Ranges
) -> Placing | None:
    """Also notes in `files` what each now holds."""
    if not incoming:
        return None
    text = pl.col("text")
    # The archive's copy may have lost a forgotten person's words.
    compared = markup.before_citations(text) if change.forgotten.digests else text
    placing = Placing(parts.scan(), dropped, change.catalogue.files, incoming, compared)
    for placed in placing.files:
        update = {"holds": placing.holdings(placed), "numbering": placed.numbering}
        del files[placed.file.name]  # the latest reading goes last
        files[placed.file.name] = placed.file.file.model_copy(update=update)
    return placing


def _unwanted(change: Change, parts: Parts, files: dict[str, SourceFile], reread: Ranges) -> Ranges:
    """What a restart or a mirror drops. Too much of it is refused."""
    before, now = change.catalogue, Catalogue(files=files)

    def posts(serials: Ranges) -> int:
        rows = parts.scan(parts.holding(serials)).filter(IS_POST, is_within(pl.col("serial"), serials))
        return rows.select(pl.len()).collect().item()

    kept = union([now.held_by(change.present), reread])
    mirrored = before.held_by(change.mirrors)
    deleted = difference(mirrored, kept)
    lost = 0 if change.accepts_loss else posts(deleted)
    if lost > _FEW_POSTS and lost > _MIRROR_LOSS * (held := posts(mirrored)):
        raise InputError(
            f"The mirror has lost {lost:,} of its {held:,} posts, so it may be cut off or filtered. "
            "Nothing was changed. If they really were deleted, repeat the command with --replace."
        )
    if not change.is_restart:
        return deleted
    unheld = difference(parts.catalogue.serials(), kept)
    lost = posts(difference(unheld, union([deleted, before.held_by(change.elsewhere)])))
    if lost and not change.accepts_loss:
        raise InputError(
            f"This run would drop {lost:,} posts that only the store still has. Nothing was changed. To keep "
            "them, give `run` no INPUT; `nightly INPUT` adds a new source first. To drop them, add --replace."
        )
    return unheld


def _without_damaged(change: Change) -> Catalogue:
    """A damaged part's posts are read again from the files that held them, all of which are `readings`."""
    catalogue = change.catalogue
    if not change.damaged:
        return catalogue
    unchanged = [
        name
        for name, reading in change.readings.items()
        if name in catalogue.files and catalogue.files[name].content == reading.notes["file"]["content"]
    ]
    for name in change.damaged:
        if (
            difference(catalogue.parts[name].serials, catalogue.held_by(unchanged))
            and not change.accepts_loss
        ):
            raise StoreError(
                f"{change.archive.folder / name} is damaged, and holds posts that no source has as it was. "
                "Restore it from a backup, or go on without those posts by adding --replace."
            )
    parts = {name: part for name, part in catalogue.parts.items() if name not in change.damaged}
    files = {name: file.model_copy(update={"content": ""}) for name, file in catalogue.files.items()}
    return catalogue.model_copy(update={"parts": parts, "files": files})


def _erase(change: Change, parts: Parts, has_notices: bool) -> None:
    new = parts.new()
    if has_notices or (new and any(part.notices for part in parts.catalogue.parts.values())):
        deleted = Deleted.among(parts.scan())
        for name in list(parts.paths):
            if parts.scan([name]).select(deleted.touches().any()).collect().item():
                parts.rewrite(name, deleted.erase)
        parts.flush()
    names = parts.new() if change.forgotten.version == change.catalogue.forgotten else list(parts.paths)
    if change.forgotten.digests and names:
        traces = Traces.among(parts.scan(names), change.forgotten, parts.scan())
        for name in names:
            parts.rewrite(name, traces.erase)
        parts.flush()
