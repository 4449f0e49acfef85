"""Small files beside the published run, which no output depends on. One that is damaged counts as absent."""

from datetime import date, datetime
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import BaseModel

from flows.store.files import file_stamp, replace_file, replica_of


class Memo(BaseModel):
    file: ClassVar[str]

    @classmethod
    def read(cls, store: Path) -> Self | None:
        try:
            return cls.model_validate_json((store / cls.file).read_bytes())
        except (FileNotFoundError, ValueError):
            return None

    @classmethod
    def stamp(cls, store: Path) -> str | None:
        try:
            return file_stamp(store / cls.file)
        except FileNotFoundError:
            return None

    def write(self, store: Path) -> None:
        if replica := replica_of(store):
            replica.write_memo(store / self.file, self.model_dump_json())
        else:
            replace_file(store / self.file, self.model_dump_json().encode())


class LastEvaluation(Memo):
    """What `evaluate` last found, and on which run."""

    file = "evaluation.json"

    run: datetime | None
    first_day: date | None
    last_day: date | None
    rows: list[dict[str, Any]]
    sentences: list[str]


class LastDigest(Memo):
    """The last day that a delivered digest has covered."""

    file = "digest.json"

    until: date
