"""Removes a person from a store. Repeating a removal finishes an interrupted one."""

from functools import partial

import polars as pl

from data_contracts.errors import InputError
from data_contracts.tables.snapshot import FOLLOWS, IS_POST, REFERRED_AUTHORS
from flows import STAGES, progress
from flows.archive.erasure import AS_COPY, AS_MEMBER, without_forgotten
from flows.identity import goes_by, handle, is_among
from flows.pipeline.aliasing import drop_aliases
from flows.pipeline.launch import Orchestrator
from flows.pipeline.passes import advance
from flows.pipeline.request import Request, plan_state
from flows.pipeline.upgrade import upgrade
from flows.sources import markup
from flows.sources.crawlers.inbox import drop_watches
from flows.stages.snapshot.aliases import Merges
from flows.store.archive import scan_parts
from flows.store.files import read_parquet
from flows.store.forgotten import Forgotten
from flows.store.results import Results
from flows.store.store import Store

# A quote of a line is known by this many of its first characters.
_OPENING, _SHORTEST_OPENING = 30, 6


def forget_user(store: Store, user: str, orchestrate: Orchestrator) -> int:
    store.results()
    with store.writing(), store.guarding_outputs():
        upgrade(store)
        state, forgotten = store.remembered(), store.forgotten()
        rows = scan_parts(store.archive.folder / name for name in state.archive.parts)
        merges = Merges.among(rows.filter(~pl.col("is_deletion")), state.settings.aliases)
        # Repeating the command must not go on to a namesake.
        is_repeat, by_name = len(forgotten.ids_among([user])), len(forgotten.among("name", [user]))
        listed = merges.ids.get(user) or merges.handles.get(handle(user))
        account = listed or (None if is_repeat else _find(user, rows, merges))
        if not (account or is_repeat or by_name or _is_named(user, rows, Results(store.outputs, state))):
            raise InputError(f"The store holds nobody called {user}.")
        person = merges.ids.get(account, account) if account else user
        accounts = list(dict.fromkeys([person, *merges.accounts_of(person)]))
        if rows.filter(IS_POST, ~is_among("author", pl.Series(accounts))).head(1).collect().is_empty():
            raise InputError(f"Every post in the store is by {user}. Delete {store.location} instead.")
        posts = _add(forgotten, accounts, rows) if account else 0
        if not account and not by_name:  # they have not posted here, and no earlier removal is unfinished
            forgotten.add("user", [user])
        forgotten.add("name", state.settings.aliases.get(person, ()))
        store.save_forgotten(forgotten)
        drop_watches(store.inbox, partial(without_forgotten, forgotten=forgotten))
        store.rewrite_inbox("**/*.parquet", lambda path: without_forgotten(read_parquet(path), forgotten))

        request = Request(command="stage", stage=STAGES[-1])
        state = plan_state(state, request)
        if person in state.settings.aliases:
            drop_aliases(state, person)
            progress.warn(f"Take {person} out of your aliases too, or the next run stores their ids again.")
        state.intake.reads_sources = False  # a source that is broken or gone must not stand in the way
        orchestrate(store, "forget", state.settings.run, partial(advance, store, state, request))
        store.prune()
        store.discard("report-of-*.html")
    return posts


def _find(typed: str, rows: pl.LazyFrame, merges: Merges) -> str | None:
    """The author with exactly this id, or else the only one whose id or name it is in any letter case."""
    called = rows.filter(goes_by(pl.col("author", "author_name"), [typed]))
    people = dict(called.group_by("author").agg(pl.max("author_name")).sort("author").collect().iter_rows())
    for exact in (typed, typed.removeprefix("@")):
        if exact in people:
            return exact
    if len({merges.ids.get(author, author) for author in people}) > 1:
        listed = [f"{author} ({name})" if name else author for author, name in people.items()]
        raise InputError(f"Several people are called {typed}. Name one by id: {', '.join(listed[:10])}.")
    return next(iter(people), None)


def _is_named(typed: str, rows: pl.LazyFrame, results: Results) -> bool:
    lists = (pl.col("mentions"), markup.cited_handles(pl.col("text")))
    is_referred = pl.any_horizontal(
        goes_by(pl.col(REFERRED_AUTHORS), [typed]),
        *(names.list.eval(goes_by(pl.element(), [typed])).list.any() for names in lists),
    )
    follows = results.read(FOLLOWS).filter(goes_by(pl.all(), [typed]))
    return bool(follows.height or rows.select(is_referred.any()).collect().item())


def _add(forgotten: Forgotten, accounts: list[str], rows: pl.LazyFrame) -> int:
    """List the person's ids, names and posts. Returns how many posts they have."""
    alike = rows.filter(goes_by(pl.col("author"), accounts)).with_columns(is_post=IS_POST).collect()
    is_own = pl.col("author").is_in(accounts)
    own, others = alike.filter(is_own), alike.filter(~is_own)["author"].unique()
    if len(others):
        progress.warn(
            f"{', '.join(others.sort())} is another account, and stays. If it is theirs, forget it too."
        )
    for account in accounts:
        forgotten.add("exact" if handle(account) in map(handle, others) else "user", [account])
    forgotten.add("name", [*accounts, *own["author_name"].drop_nulls().unique()])
    forgotten.add("post", [*own["post_id"].unique(), *own["other_ids"].explode().drop_nulls()])
    forgotten.add("member", own.select(AS_MEMBER.drop_nulls().unique()).to_series())
    forgotten.add("copy", own.filter("is_post").select(AS_COPY).to_series())
    written = own.filter(pl.col("repost_of", "repost_of_author").is_null().pipe(pl.all_horizontal))["text"]
    lines = written.str.split("\n").explode().str.strip_chars().str.head(_OPENING).drop_nulls()
    openings = lines.filter(lines.str.len_chars() >= _SHORTEST_OPENING).unique()
    repeats_them = markup.quoted_passages(pl.col("text")).str.contains_any(openings.to_list() or ["\0"])
    forgotten.add("quote", rows.filter(repeats_them).select("post_id").collect().to_series())
    return int(own["is_post"].sum())
