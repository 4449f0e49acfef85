"""Copies a store between folders and buckets."""

from data_contracts.errors import InputError
from flows.store import files
from flows.store.archive import CATALOGUE
from flows.store.bucket import TRANSFERS
from flows.store.memos import LastDigest, LastEvaluation
from flows.store.store import Store

# Stands in the target until the copy is whole, so that only an interrupted one may be written over.
_UNFINISHED = "copying.json"


def copy_store(source: Store, target: Store) -> int:
    """Returns the bytes copied. Repeating it finishes an interrupted copy."""
    source.results()
    if source.needs_upgrade():
        raise InputError(f"{source.location} is of an earlier format. Upgrade it first: `influence prune`.")
    if source.path == target.path:
        raise InputError("Name another place than the store itself.")
    with source.writing(), target.writing():
        is_used = target.published() or target.pending() or target.archive.has_catalogue()
        if is_used and not (target.path / _UNFINISHED).exists():
            raise InputError(f"{target.location} is a store already. Name a new place.")
        files.write_json(target.path / _UNFINISHED, {})
        for path in (target.published_file, target.pending_file, target.archive.folder, target.inbox):
            files.remove(path)
        size = _copy_files(source, target)
        for kind in (LastEvaluation, LastDigest):
            if memo := kind.read(source.path):
                memo.write(target.path)
        if report := source.read_report():
            with target.results().exporting(target.report) as draft:
                draft.write_bytes(report)
        files.remove(target.path / _UNFINISHED)
    return size


def _copy_files(source: Store, target: Store) -> int:
    """Each file comes after those that it names."""
    states = filter(None, (source.published(), source.pending()))
    folders = {output.folder(source.outputs) for state in states for output in state.all_outputs()}
    kept = [path for path in source.outputs.glob("*/*/*") if path.parent in folders]
    kept += [path for end in ("parquet", "json") for path in source.inbox.rglob(f"*.{end}")]
    kept += [source.archive.folder / name for name in source.archive.catalogue().parts]
    last = (
        source.forgotten_file,
        source.archive.folder / CATALOGUE,
        source.pending_file,
        source.published_file,
    )
    paths = [path for path in (*kept, *last) if files.DRAFT_PREFIX not in path.name and path.exists()]
    size = 0
    for start in range(0, len(paths), TRANSFERS):
        files.fetch(batch := paths[start : start + TRANSFERS])
        for path in batch:
            copy, content = target.path / path.relative_to(source.path), path.read_bytes()
            files.make_folder(copy.parent)
            files.replace_file(copy, content)
            size += len(content)
    files.commit(target.path)
    return size
