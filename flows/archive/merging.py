"""One change of the archive: the readings go in, and only what was explicitly asked for goes out."""

from collections.abc import Callable, Collection, Mapping, Sequence, Set
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import polars as pl

from data_contracts.errors import InputError, StoreError
from data_contracts.tables.snapshot import IS_POST
from flows.archive import readings
from flows.archive.erasure import Deleted, Traces
from flows.archive.parts import Parts
from flows.archive.placing import Placing
from flows.archive.readings import Incoming
from flows.archive.upserting import Upserts
from flows.sources import markup
from flows.store.archive import Archive, Catalogue, SourceFile
from flows.store.forgotten import Forgotten
from flows.store.outputs import Draft, Output, StoredFile
from flows.store.ranges import Ranges, difference, extend, intersection, is_within, union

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
    parts_carry_inputs = False

    def inputs(self) -> list[StoredFile]:
        """The files that it reads."""
        outputs = {reading.key: reading for reading in self.readings.values()}.values()
        return [reading.file(self.root, name) for reading in outputs for name in reading.digests] + [
            StoredFile(self.archive.folder / name, part.stamp, part.digest)
            for name, part in self.catalogue.parts.items()
            if name not in self.damaged
        ]

    def is_within_reach(self) -> bool:
        return all(file.path.exists() for file in self.inputs())

    def deleted_by_mirrors(self, files: dict[str, SourceFile], stored: Ranges) -> Ranges:
        ever_held = union(ranges for name in self.mirrors for ranges in (files[name].holds, files[name].lost))
        return intersection(difference(ever_held, Catalogue(files=files).held_by(self.present)), stored)


class Merged(NamedTuple):
    """`catalogue` makes the draft's parts count. `refusal` says why a mirror's deletions were left undone."""

    catalogue: Catalogue
    changes: dict[str, int]
    refusal: str | None


def merge(change: Change, draft: Draft, spread: Callable = map) -> Merged:
    """Write the new parts into `draft`. `spread` may have them made elsewhere."""
    before = _without_damaged(change)
    parts = Parts(change.archive.folder, before, draft)
    files, incoming = _incoming(change, before)
    # The same bytes under other settings or a newer reader: the new reading stands in place of the old.
    reread = {name: before.files[name] for file in incoming if file.is_reread for name in file.shares}
    last_words = union(difference(file.holds, file.superseded) for file in reread.values())
    others = (file for name, file in before.files.items() if name not in reread)
    dropped = difference(last_words, union(difference(file.holds, file.superseded) for file in others))
    placing = _place(change, parts, files, incoming, dropped)
    _note_history(files, before, change.readings)
    unwanted, refusal = _unwanted(change, parts, files, dropped)
    if unwanted:
        dropped = union([dropped, unwanted])
        placing = _place(change, parts, files, incoming, dropped)  # their ids are free again
        _note_history(files, before, change.readings)

    upserts = placing and Upserts(placing, before.next_serial)
    new, stored = (
        (upserts.new(), upserts.stored({n: p.serials for n, p in before.parts.items()}))
        if upserts
        else ((), {})
    )
    has_notices = parts.upsert(new, stored, dropped, spread)
    parts.flush()
    _erase(change, parts, has_notices)

    catalogue = parts.catalogue
    if placing:
        catalogue.next_serial = placing.settled(pl.Series([incoming[-1].end])).item()
    if change.is_restart:
        files = {name: file for name, file in files.items() if name in change.present}
    catalogue.files, catalogue.forgotten = files, change.forgotten.version
    return Merged(catalogue, parts.changes(), refusal)


def _incoming(change: Change, before: Catalogue) -> tuple[dict[str, SourceFile], list[Incoming]]:
    """Every file's entry, and the readings that need placing."""
    files, due = dict(before.files), {}
    read = {name: SourceFile(**reading.notes["files"][name]) for name, reading in change.readings.items()}
    by_content = {(file.content, file.reader): file for file in files.values() if file.content and file.holds}
    # Bytes that are only read again keep their turn, and so stay older than whatever came after them.
    turns = {
        name: turn
        for turn, (name, file) in enumerate(files.items())
        if name in read and read[name].content == file.content
    }
    order = sorted(read, key=lambda name: turns.get(name, len(before.files)))
    for name in order:
        # A file that was only moved has nothing new, and must not undo later edits.
        moved = by_content.get((read[name].content, read[name].reader))
        if name not in turns:
            files.pop(name, None)
        files[name] = moved.model_copy(update={"stamp": read[name].stamp}) if moved else read[name]
        if not moved:
            due[name] = read[name]
    outputs = {change.readings[name].key: change.readings[name] for name in order}
    return files, list(
        readings.incoming(change.root, outputs.values(), due, before.files, before.next_serial)
    )


def _place(
    change: Change, parts: Parts, files: dict[str, SourceFile], incoming: list[Incoming], dropped: Ranges
) -> Placing | None:
    """Also notes in `files` what each now holds."""
    if not incoming:
        return None
    text = pl.col("text")
    # The archive's copy may have lost a forgotten person's words.
    compared = markup.before_citations(text) if change.forgotten.digests else text
    # Forgotten people are known by their site's number, so no other site may take it over.
    keeps_sites = bool(change.forgotten.digests)
    placing = Placing(parts.scan(), dropped, change.catalogue.files, incoming, compared, keeps_sites)
    held: dict[str, Ranges] = {}
    for placed in placing.files:
        numberings = placing.entries[placed.file.name].model_dump(include={"numbering", "communities"})
        for name, holds in placing.holdings(placed).items():
            held[name] = union([held.get(name, []), holds])
            files[name] = files[name].model_copy(update={"holds": held[name], **numberings})
    return placing


def _note_history(files: dict[str, SourceFile], before: Catalogue, read: Collection[str]) -> None:
    """`files` are in the order of their readings."""
    stored, later, unseen = before.serials(), Ranges(), SourceFile()
    for name, file in reversed(files.items()):
        earlier = before.files.get(name, unseen)
        update = {"superseded": union([file.superseded, intersection(file.holds, later)])}
        if name in read:
            update["lost"] = intersection(
                difference(union([earlier.lost, earlier.holds]), file.holds), stored
            )
        if name in read and file.content == earlier.content:
            update["superseded"] = union([update["superseded"], earlier.superseded])
        files[name] = file.model_copy(update=update)
        extend(later, file.holds)


def _unwanted(
    change: Change, parts: Parts, files: dict[str, SourceFile], reread: Ranges
) -> tuple[Ranges, str | None]:
    """What a restart or a mirror drops, or why the mirror's loss is too much."""
    stored = difference(parts.catalogue.serials(), reread)

    def posts(serials: Ranges) -> int:
        rows = parts.scan(parts.holding(serials)).filter(IS_POST, is_within(pl.col("serial"), serials))
        return rows.select(pl.len()).collect().item()

    deleted, refusal = change.deleted_by_mirrors(files, stored), None
    lost = 0 if change.accepts_loss else posts(deleted)
    mirrored = union([deleted, change.catalogue.held_by(change.mirrors)])
    if lost > _FEW_POSTS and lost > _MIRROR_LOSS * (held := posts(mirrored)):
        deleted, refusal = (
            [],
            (
                f"The mirror has lost {lost:,} of its {held:,} posts, so it may be cut off or filtered. They "
                "are kept. If they really were deleted, repeat the command with --replace and no INPUT."
            ),
        )
    if not change.is_restart:
        return deleted, refusal
    unheld = difference(stored, Catalogue(files=files).held_by(change.present))
    lost = posts(difference(unheld, union([deleted, change.catalogue.held_by(change.elsewhere)])))
    if lost and not change.accepts_loss:
        raise InputError(
            f"This run would drop {lost:,} posts that only the store still has. Nothing was changed. To keep "
            "them, give `run` no INPUT; `nightly INPUT` adds a new source first. To drop them, add --replace."
        )
    return unheld, None


def _without_damaged(change: Change) -> Catalogue:
    """A damaged part's posts are read again from the files that held them, all of which are `readings`."""
    catalogue = change.catalogue
    if not change.damaged:
        return catalogue
    unchanged = [
        name
        for name, reading in change.readings.items()
        if name in catalogue.files
        and catalogue.files[name].content == reading.notes["files"][name]["content"]
    ]
    for name in change.damaged:
        if (
            difference(catalogue.parts[name].serials, catalogue.held_by(unchanged))
            and not change.accepts_loss
        ):
            raise StoreError(
                f"{change.archive.folder / name} is damaged, and holds posts that no source has as it was. "
                "Restore it from a backup, or go on without those posts with --replace and no INPUT."
            )
    parts = {name: part for name, part in catalogue.parts.items() if name not in change.damaged}
    missing = union(catalogue.parts[name].serials for name in change.damaged)
    files = {
        name: file.model_copy(update={"content": ""}) if intersection(file.holds, missing) else file
        for name, file in catalogue.files.items()
    }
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
