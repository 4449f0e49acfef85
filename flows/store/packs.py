"""Many small outputs of one step in one folder, with a file for each table and a `link` column in it.

A small file is mostly its footer, and on S3 each costs a request.
"""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from flows.store import files
from flows.store.outputs import LINK, Draft, Output, StoredFile
from flows.store.scans import scan_files


class Packed(NamedTuple):
    """What an output's manifest said. Its digests still serve the keys of the outputs that read it."""

    key: str
    digests: dict[str, str]
    notes: dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Member(Output):
    """An output whose rows are in a pack. `last` is its last interval."""

    pack: Output
    last: date

    @property
    def is_packed(self) -> bool:
        return True

    def folder(self, root: Path) -> Path:
        return self.pack.folder(root)

    def file(self, root: Path, name: str) -> StoredFile:
        own = super().file(root, name)
        if name not in self.stamps:
            return own
        return own._replace(pack=self.pack.file(root, _packed_name(name)), link=_link_of(name, self.last))

    def is_intact(self, root: Path) -> bool:
        return self.pack.is_intact(root)


@dataclass(frozen=True)
class Pack:
    """`held` has each output under its last interval."""

    output: Output
    held: dict[date, Packed]

    @cached_property
    def members(self) -> dict[date, Member]:
        def member(last: date, key: str, digests: dict[str, str], notes: dict[str, Any]) -> Member:
            stamps = {
                name: stamp for name in digests if (stamp := self.output.stamps.get(_packed_name(name)))
            }
            return Member(self.output.step, key, digests, stamps, notes, pack=self.output, last=last)

        return {last: member(last, *packed) for last, packed in self.held.items()}


def _packed_name(name: str) -> str:
    return f"{name.partition('.')[0]}.parquet"


def _link_of(name: str, last: date) -> date:
    _, *part, _ = name.split(".")
    return date.fromisoformat(part[0]) if part else last


def held_of(outputs: dict[date, Output]) -> dict[date, Packed]:
    return {last: Packed(output.key, output.digests, output.notes) for last, output in outputs.items()}


def write_pack(root: Path, step: str, outputs: dict[date, Output]) -> Pack:
    """The outputs have the same tables left, and may be members of other packs."""
    tables: dict[str, dict[date, StoredFile]] = defaultdict(dict)
    for last, output in outputs.items():
        for name in output.stamps:
            tables[_packed_name(name)][_link_of(name, last)] = output.file(root, name)
    with Draft(root, step) as draft:
        for name, stored in tables.items():
            rows = scan_files(dict(sorted(stored.items())), label=LINK).collect()
            draft.put({name: files.parquet_bytes(rows)})
        held = held_of(outputs)
        # Tables without rows are alike in every pack.
        return Pack(draft.commit(files.digest_of([draft.digests, sorted(held.items())])), held)
