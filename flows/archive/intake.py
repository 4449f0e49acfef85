"""Reads source files into a draft: small ones jointly, and an archive as the files that it holds."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from data_contracts.errors import InputError
from data_contracts.settings import InputSettings
from flows import progress
from flows.archive.readings import note_batch, write_chunks, write_encoded
from flows.sources import packs, streams
from flows.sources.files import find_files, why_no_posts
from flows.sources.joining import Joint, read_jointly
from flows.sources.read import NoPostsError, read_posts
from flows.store.files import parquet_bytes
from flows.store.outputs import Draft

_BAD_LINES_KEPT = 10


@dataclass
class Outcome:
    """What became of one file. Of files that were read jointly, the first has the counts of all."""

    name: str
    summary: dict[str, Any] | None = None
    refused: str | None = None
    fault: InputError | None = None
    bad_lines: list[dict[str, Any]] = field(default_factory=list)


def take_in(
    draft: Draft,
    paths: Sequence[Path],
    settings: InputSettings,
    *,
    stops_at_fault: bool = False,
    spread: Callable = map,
) -> dict[str, list[Outcome]]:
    """The outcome for each source or, if it is an archive, for each of its files."""
    outcomes: dict[str, list[Outcome]] = defaultdict(list)
    for joint in read_jointly(paths, settings):
        path = joint.paths[0]
        progress.detail(f"reading {path.name}")
        try:
            if joint.reading or why_no_posts(path) or not packs.is_pack(path, streams.head(path, 512)):
                for outcome in _read(draft, joint, settings, spread):
                    outcomes[outcome.name].append(outcome)
            else:
                outcomes[str(path)] = list(_read_pack(draft, path, settings, spread))
        except InputError as fault:
            if stops_at_fault:
                raise
            outcomes[str(path)] = [Outcome(str(path), fault=fault)]
    return outcomes


def _read_pack(draft: Draft, path: Path, settings: InputSettings, spread: Callable) -> Iterator[Outcome]:
    with packs.unpacked(path) as folder:
        inner = find_files([str(folder)], missing_ok=True)
        try:
            for joint in read_jointly(inner, settings):
                yield from _read(draft, joint, settings, spread, (str(folder), str(path)))
        except InputError as fault:
            raise InputError(str(fault).replace(str(folder), str(path))) from None
    if not inner:
        yield Outcome(str(path), refused=f"{path} holds no files.")


def _read(
    draft: Draft, joint: Joint, settings: InputSettings, spread: Callable, pack: tuple[str, str] | None = None
) -> list[Outcome]:
    """`pack` is the folder that an archive is unpacked in, and the archive."""

    def shown(text: object) -> str:
        return str(text).replace(*pack) if pack else str(text)

    names, refusal = list(map(shown, joint.paths)), joint.refusal
    reading = joint.reading or read_posts(joint.paths[0], settings)
    try:
        chunks = (
            write_chunks(draft, joint.chunks)
            if joint.reading
            else write_encoded(draft, reading.mapped(parquet_bytes, spread))
        )
    except NoPostsError as error:
        refusal = error
    summary = reading.summary
    if refusal:
        outcomes = [Outcome(name, refused=shown(refusal).replace(names[0], name)) for name in names]
        outcomes[0].summary = summary if summary["skipped"] else None
        return outcomes
    summary["may_be_cut_off"] = summary["format"] == "table (csv)" and not _ends_a_line(joint.paths[-1])
    shares = {pack[1]: sum(reading.sizes)} if pack else dict(zip(names, reading.sizes, strict=True))
    note_batch(draft, names[0], chunks, summary, shares)
    first = Outcome(names[0], summary, bad_lines=reading.set_aside.head(_BAD_LINES_KEPT).to_dicts())
    brief = {"format": summary["format"], "columns": summary["columns"], "skipped": {}}
    return [first, *(Outcome(name, brief) for name in names[1:])]


def _ends_a_line(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 4))
        return file.read().rstrip(b"\0").endswith((b"\n", b"\r"))


def summed_up(outcomes: Sequence[Outcome]) -> tuple[dict[str, Any] | None, str | None]:
    """A source's summary, and why it has no posts."""
    read = [outcome.summary for outcome in outcomes if outcome.summary and not outcome.refused]
    if len(outcomes) == 1 or not read:
        return outcomes[0].summary, outcomes[0].refused
    summaries = [outcome.summary for outcome in outcomes if outcome.summary]
    skipped = sum((Counter(s["skipped"]) for s in summaries if s["skipped"]), Counter[str]())
    return max(read, key=lambda summary: summary.get("posts", 0)) | {
        "skipped": dict(skipped + Counter({"file without posts": len(outcomes) - len(read)})),
        "warnings": list(dict.fromkeys(warning for s in read for warning in s.get("warnings", ()))),
        **{count: sum(s.get(count, 0) for s in read) for count in ("posts", "referring")},
    }, None
