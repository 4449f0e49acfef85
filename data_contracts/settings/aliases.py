"""The `aliases` setting: for each person's id, the other ids and names that are theirs."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator


def _as_table(value: Any) -> Any:
    """Rows will do too: lists that start with the id to keep, or what `influence aliases` prints as JSON."""
    if isinstance(value, list | tuple):
        rows = [(row.get("user"), row.get("aliases")) if isinstance(row, Mapping) else row for row in value]
    elif isinstance(value, Mapping):
        rows = list(value.items())
    else:
        return value
    table: dict[str, list[str]] = {}
    for row in rows:
        cells = row if isinstance(row, list | tuple) else [None]
        names = [name for cell in cells for name in (cell if isinstance(cell, list | tuple) else [cell])]
        if not names or not all(type(name) in (str, int) and str(name).strip("@ ") for name in names):
            raise ValueError('write each person as "id" = ["another id", ...], with the first id in quotes')
        person, *others = (str(name).strip().removeprefix("@") for name in names)
        table.setdefault(person, []).extend(others)
    return table


def _joined(table: dict[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
    """Entries that have a name in common are one person, under the first one's id."""
    people: dict[int, list[str]] = {}
    home: dict[str, int] = {}
    for place, (person, others) in enumerate(table.items()):
        places = sorted({home[name.lower()] for name in (person, *others) if name.lower() in home} | {place})
        names = [*(name for at in places[:-1] for name in people.pop(at)), person, *others]
        people[places[0]] = list(dict.fromkeys(names))
        home |= {name.lower(): places[0] for name in names}
    return {person: tuple(others) for _, (person, *others) in sorted(people.items())}


Aliases = Annotated[dict[str, tuple[str, ...]], BeforeValidator(_as_table), AfterValidator(_joined)]
