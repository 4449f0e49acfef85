"""The names of months and weekdays, from ICU."""

from datetime import date
from functools import cache

from icu4py.messageformat import MessageFormat

_SPELLINGS = " ".join(f"{{day,date,::{form}}}" for form in ("MMMM", "dMMMM", "MMM", "EEEE", "EEE"))


@cache
def calendar_words(language: str) -> frozenset[str]:
    spell = MessageFormat(_SPELLINGS, language).format
    days = [*(date(2024, month, 15) for month in range(1, 13)), *(date(2024, 1, day) for day in range(2, 9))]
    text = " ".join(spell({"day": day}) for day in days)
    words = text.lower().replace(".", " ").replace("’", " ").split()
    return frozenset({*words, *(word[:4] for word in words if word.startswith(("sept", "tues", "thur")))})
