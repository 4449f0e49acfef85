"""Gives each person one id. The archive keeps the sources' own, so a merge can be undone."""

from collections.abc import Iterable
from typing import NamedTuple

import polars as pl

from data_contracts.settings.aliases import Aliases
from data_contracts.tables.snapshot import REFERRED_AUTHORS
from flows.identity import goes_by, handle, handles

# Mail and federated services take an address in any letter case, so these merges are certain.
_ADDRESS = r"^[^@\s]+@[^@\s]+\.\w+$"


def by_handle(aliases: Aliases) -> dict[str, str]:
    """The person whom each listed id or name stands for."""
    return {handle(name): person for person, others in aliases.items() for name in (person, *others)}


def with_people(names: Iterable[str], aliases: Aliases) -> tuple[str, ...]:
    """The names, and the id of each person whom one of them is an alias of."""
    people, names = by_handle(aliases), list(names)
    return tuple(dict.fromkeys([*names, *(people[handle(name)] for name in names if handle(name) in people)]))


def as_people(ids: pl.Expr, aliases: Aliases) -> pl.Expr:
    """For the ids in a side table."""
    return handles(ids).replace_strict(by_handle(aliases), default=ids) if aliases else ids


class Merges(NamedTuple):
    """The person behind each merged account's id and behind each handle, and the name that they go by."""

    ids: dict[str, str]
    handles: dict[str, str]
    names: dict[str, str | None]
    warnings: list[str]

    @classmethod
    def among(cls, rows: pl.LazyFrame, aliases: Aliases) -> "Merges":
        """A listed name means the account with that id, or else the only one that goes by it."""
        author, listed = pl.col("author"), by_handle(aliases)
        is_listed = goes_by(pl.col("author", "author_name"), listed) if listed else pl.lit(False)
        accounts = (
            rows.filter(is_listed | author.str.contains("@", literal=True), author.is_not_null())
            .group_by(author, "author_name")
            .agg(first=pl.min("created_at"), last=pl.max("created_at"))
            .collect(engine="streaming")
            .sort("first", "author")
        )
        spellings = accounts.select(author.unique(maintain_order=True)).filter(author.str.contains(_ADDRESS))
        spellings = spellings.with_columns(person=author.first().over(author.str.to_lowercase()))
        merges = cls(dict(spellings.filter(author != pl.col("person")).iter_rows()), {}, {}, [])
        merges._add(aliases, accounts.filter(is_listed).sort("last", "author", "author_name"))
        return merges

    def _add(self, aliases: Aliases, accounts: pl.DataFrame) -> None:
        names: dict[str, str | None] = {}
        by_id: dict[str, set[str]] = {}
        by_name: dict[str, set[str]] = {}
        for account, name in accounts.select("author", "author_name").iter_rows():
            names[account] = name or names.get(account)
            by_id.setdefault(handle(account), set()).add(account)
            by_name.setdefault(handle(name or account), set()).add(account)
        for person, others in aliases.items():
            for alias in (person, *others):
                meant = by_id.get(handle(alias)) or by_name.get(handle(alias), set())
                if len({self.ids.get(account, account) for account in meant}) > 1:
                    if alias not in meant:
                        self.warnings.append(f"The alias {alias} fits {len(meant)} accounts. List their ids.")
                        continue
                    meant = {alias}
                self.handles[handle(alias)] = person
                for account in meant:
                    self.ids[account] = self.handles[handle(account)] = person
                    self.names[person] = self.names.get(person) or names[account]
                    if (name := names[account]) and len(by_name[handle(name)]) == 1:
                        self.handles[handle(name)] = person

    def accounts_of(self, person: str) -> list[str]:
        return [account for account, merged in self.ids.items() if merged == person]

    def _referred(self, reference: pl.Expr) -> pl.Expr:
        by_id = reference.replace(self.ids)
        if not self.handles:
            return by_id
        spelt = pl.when(reference.str.starts_with("@")).then(handles(reference))
        return pl.coalesce(spelt.replace_strict(self.handles, default=None), by_id)

    def apply(self, posts: pl.DataFrame) -> pl.DataFrame:
        if not self.ids and not self.handles:
            return posts
        return self.of_authors(posts).with_columns(
            *(self._referred(pl.col(column)).alias(column) for column in REFERRED_AUTHORS),
            mentions=pl.col("mentions").list.eval(self._referred(pl.element())),
        )

    def of_authors(self, records: pl.DataFrame) -> pl.DataFrame:
        if not self.ids:
            return records
        person = pl.col("author").replace(self.ids)
        named = {merged: name for merged, name in self.names.items() if name}
        return records.with_columns(
            author=person,
            author_name=person.replace_strict(named, default=pl.col("author_name"), return_dtype=pl.String),
        )
