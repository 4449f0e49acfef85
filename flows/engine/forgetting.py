"""Removes a person from a store. An interrupted removal is finished by repeating it."""

import polars as pl

from data_contracts.errors import InputError
from data_contracts.outputs import DRAFT_PREFIX, Draft, Output, digest_of, parquet_bytes, replace_file
from data_contracts.results import Results
from data_contracts.state import State
from data_contracts.store import Store
from data_contracts.tables.snapshot import FOLLOWS, REFERENCES
from flows import STAGES
from flows.engine.launch import carry_out
from flows.engine.pruning import delete_unreferenced
from flows.engine.request import Request
from flows.stages.snapshot import batches
from flows.stages.snapshot.forgotten import post_digest, scrub_follows, scrub_records, user_digest


def forget_user(store: Store, user: str) -> int:
    store.results()
    with store.writing():
        state = store.remembered()
        posts = _add_to_forgotten(store, state, user)
        forgotten = store.forgotten()
        for path in sorted(store.inbox.rglob("*.parquet")):
            if path.name.startswith(DRAFT_PREFIX):
                path.unlink()
            else:
                replace_file(path, parquet_bytes(scrub_records(pl.read_parquet(path, glob=False), forgotten)))
        state.batches = {name: _scrubbed(store, batch, forgotten) for name, batch in state.batches.items()}
        with Draft(store.outputs, FOLLOWS.name) as follows:
            follows.write(FOLLOWS, scrub_follows(Results(store.outputs, state).read(FOLLOWS), forgotten))
            state.follows = follows.commit()
        store.save_pending(state)
        carry_out(store, Request(command="stage", stage=STAGES[-1]))
        delete_unreferenced(store)
    return posts


def _add_to_forgotten(store: Store, state: State, user: str) -> int:
    """List the person's id, names and posts. An id wins over a name, and a shared name is refused."""
    records = batches.scan_parts(
        [path for batch in state.batches.values() for path in batches.part_paths(store.outputs, batch)]
    )
    handle = user.removeprefix("@").lower()

    def is_them(name: pl.Expr) -> pl.Expr:
        return name.str.strip_prefix("@").str.to_lowercase() == handle

    def authors_where(column: str) -> list[str]:
        found = records.filter(is_them(pl.col(column))).select(pl.col("author").drop_nulls().unique().sort())
        return found.collect()["author"].to_list()

    ids = authors_where("author") or authors_where("author_name")
    if len(set(map(user_digest, ids))) > 1:
        raise InputError(f"Several people are called {user}. Name one by id: {', '.join(ids[:10])}.")
    is_referred = pl.any_horizontal(
        *(is_them(pl.col(f"{column}_author")) for column in REFERENCES.values()),
        pl.col("mentions").list.eval(is_them(pl.element())).list.any(),
    )
    is_known = (
        ids or user_digest(user) in store.forgotten() or records.select(is_referred.any()).collect().item()
    )
    follows = Results(store.outputs, state).read(FOLLOWS)
    if not is_known and follows.filter(pl.any_horizontal(is_them(pl.all()))).is_empty():
        raise InputError(f"The store holds nobody called {user}.")
    is_own = pl.col("author").is_in(ids).fill_null(False)
    if records.filter(~is_own, ~pl.col("is_embedded")).head(1).collect().is_empty():
        raise InputError(f"Every post in the store is by {user}. Delete {store.path} instead.")
    own = records.filter(is_own).select("post_id", "author_name", "is_embedded").collect()
    # A name that is someone else's id must not take that person along.
    names = own["author_name"].drop_nulls().str.to_lowercase().unique().to_list()
    taken = (
        records.filter(~is_own)
        .select(pl.col("author").str.to_lowercase())
        .filter(pl.col("author").is_in(names))
    )
    names = list(set(names) - set(taken.collect()["author"]))
    store.add_forgotten({*map(user_digest, [user, *ids, *names]), *map(post_digest, own["post_id"])})
    return own.filter(~pl.col("is_embedded"))["post_id"].n_unique()


def _scrubbed(store: Store, batch: Output, forgotten: frozenset[str]) -> Output:
    with Draft(store.outputs, batches.STEP) as draft:
        draft.notes.update(batch.notes, spans=[])
        parts = (pl.read_parquet(path, glob=False) for path in batches.part_paths(store.outputs, batch))
        batches.write_parts(draft, (scrub_records(part, forgotten) for part in parts))
        return draft.commit(digest_of([batch.key, sorted(forgotten)]))
