"""Removes a person from a store. An interrupted removal is finished by repeating it."""

import polars as pl

from data_contracts.archive import scan_parts
from data_contracts.errors import InputError
from data_contracts.forgotten import Forgotten
from data_contracts.outputs import DRAFT_PREFIX, parquet_bytes, replace_file
from data_contracts.results import Results
from data_contracts.store import Store
from data_contracts.tables.snapshot import FOLLOWS, IS_POST, REFERRED_AUTHORS
from flows import STAGES, progress
from flows.archive.erasure import without_forgotten
from flows.engine.launch import carry_out
from flows.engine.pruning import delete_unreferenced
from flows.engine.request import Request, plan_state
from flows.engine.upgrade import upgrade
from flows.sources import markup


def forget_user(store: Store, user: str) -> int:
    store.results()
    with store.writing(), store.guarding_outputs():
        upgrade(store)
        state, forgotten = store.remembered(), store.forgotten()
        rows = scan_parts(store.archive.folder / name for name in state.archive.parts)
        # Repeating the command must not go on to a namesake.
        is_repeat = forgotten.among("user", [user]) or forgotten.among("exact", [user])
        person = None if is_repeat else _find(user, rows)
        if person is None and not _is_known(
            user, rows, Results(store.outputs, state).read(FOLLOWS), forgotten
        ):
            raise InputError(f"The store holds nobody called {user}.")
        if rows.filter(IS_POST, pl.col("author").ne_missing(person or user)).head(1).collect().is_empty():
            raise InputError(f"Every post in the store is by {user}. Delete {store.path} instead.")
        posts = _add(forgotten, person, rows) if person else _add_outsider(forgotten, user)
        store.save_forgotten(forgotten)
        for path in sorted(store.inbox.rglob("*.parquet")):
            if path.name.startswith(DRAFT_PREFIX):
                path.unlink()
            else:
                replace_file(
                    path, parquet_bytes(without_forgotten(pl.read_parquet(path, glob=False), forgotten))
                )
        request = Request(command="stage", stage=STAGES[-1])
        state = plan_state(state, request)
        state.intake.reads_sources = False  # a source that is broken or gone must not stand in the way
        carry_out(store, state, request)
        delete_unreferenced(store)
        for earlier_report in store.path.glob("report-of-*.html"):
            earlier_report.unlink()
    return posts


def _is_called(name: pl.Expr, typed: str) -> pl.Expr:
    return name.str.strip_prefix("@").str.to_lowercase() == typed.removeprefix("@").lower()


def _find(typed: str, rows: pl.LazyFrame) -> str | None:
    """The author with exactly this id, or else the only one whose id or name it is in any letter case."""
    called = rows.filter(pl.any_horizontal(_is_called(pl.col("author", "author_name"), typed)))
    people = dict(called.group_by("author").agg(pl.max("author_name")).sort("author").collect().iter_rows())
    for exact in (typed, typed.removeprefix("@")):
        if exact in people:
            return exact
    if len(people) > 1:
        listed = [f"{author} ({name})" if name else author for author, name in people.items()]
        raise InputError(f"Several people are called {typed}. Name one by id: {', '.join(listed[:10])}.")
    return next(iter(people), None)


def _is_known(typed: str, rows: pl.LazyFrame, follows: pl.DataFrame, forgotten: Forgotten) -> bool:
    lists = (pl.col("mentions"), markup.cited_handles(pl.col("text")))
    is_referred = pl.any_horizontal(
        _is_called(pl.col(REFERRED_AUTHORS), typed),
        *(names.list.eval(_is_called(pl.element(), typed)).list.any() for names in lists),
    )
    return bool(
        any(forgotten.among(kind, [typed]) for kind in ("user", "exact", "name"))
        or follows.filter(pl.any_horizontal(_is_called(pl.all(), typed))).height
        or rows.select(is_referred.any()).collect().item()
    )


def _add_outsider(forgotten: Forgotten, typed: str) -> int:
    """Someone who has not posted here. If they are listed by name, this only finishes their removal."""
    if not forgotten.among("name", [typed]):
        forgotten.add("user", [typed])
    return 0


def _add(forgotten: Forgotten, person: str, rows: pl.LazyFrame) -> int:
    """List the person's id, names and posts. Returns how many posts they have."""
    columns = ("author", "author_name", "post_id", "other_ids")
    alike = rows.filter(_is_called(pl.col("author"), person)).select(*columns, is_post=IS_POST).collect()
    own, others = alike.filter(author=person), alike.filter(pl.col("author") != person)["author"].unique()
    if len(others):
        progress.warn(
            f"{', '.join(others.sort())} is another account, and stays. If it is theirs, forget it too."
        )
    forgotten.add("exact" if len(others) else "user", [person])
    forgotten.add("name", [person, *own["author_name"].drop_nulls().unique()])
    forgotten.add("post", [*own["post_id"].unique(), *own["other_ids"].explode().drop_nulls()])
    return int(own["is_post"].sum())
