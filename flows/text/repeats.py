"""How much of each text was written before. Links, tags and numbers are slots, so a template repeats too."""

from typing import NamedTuple

import numpy as np
import polars as pl
from jaxtyping import Float, Int, UInt

from data_contracts.ids import look_up
from data_contracts.kernels import kernel
from data_contracts.texts import offsets_of

# A text is known by its opening.
_MOST_WORDS, _MOST_CHARACTERS = 32, 280
# Slots are the word numbers below _SLOTS. A tag's is the byte of its mark.
_LINK, _NUMBER, _SLOTS = 1, 2, 128
_PRIME, _SPARE_ROWS = 0x2545F4914F6CDD1D, 64
_MOST_REMEMBERED = 150_000


class Echo(NamedTuple):
    """A run of `width` words that `times` earlier texts had, with `least_words` that are no slots.

    A shorter text is one run, and needs one such word. One run in 2 ** `thinning` is looked up.
    """

    width: int
    times: int
    least_words: int
    thinning: int = 0


class Wording(NamedTuple):
    offsets: Int[np.ndarray, " text+1"]
    words: Int[np.ndarray, " word"]

    @classmethod
    def of(cls, texts: pl.Series) -> "Wording":
        texts = texts.str.head(_MOST_CHARACTERS)
        letters = np.frombuffer(texts.str.join("").cast(pl.Binary).item(), np.uint8)
        lengths = texts.str.len_bytes().to_numpy().astype(np.int64)
        offsets = np.zeros(len(texts) + 1, np.int64)
        words = np.empty(np.minimum(lengths, _MOST_WORDS).sum(), np.int64)
        _split(letters, offsets_of(lengths), offsets, words)
        return cls(offsets, words[: offsets[-1]])

    def repeated(
        self, scopes: Int[np.ndarray, " text"], echo: Echo
    ) -> tuple[Float[np.ndarray, " text"], Int[np.ndarray, " text"]]:
        """The share of each text's words that echo earlier texts of its scope, and one of those or -1."""
        order, lengths = np.argsort(scopes, kind="stable"), np.diff(self.offsets)
        bounds = offsets_of(np.bincount(scopes))
        runs = np.bincount(scopes, np.maximum(lengths - echo.width + 1, 1)).astype(np.int64)
        sizes = runs * 3 // (2 << echo.thinning) + _SPARE_ROWS
        # A row holds a run's mark, the first and the latest text with it, and how many had it.
        table = np.empty((sizes.max(initial=0), 4), np.int32)
        shares, sources = np.zeros(len(lengths), np.float32), np.full(len(lengths), -1, np.int32)
        _count(self.offsets, self.words, order, bounds, sizes, *echo, table, shares, sources)
        return shares, sources


class Splitter:
    """Remembers its latest texts, if few: a link of a chain compares nearly the same ones as the last."""

    def __init__(self) -> None:
        self._latest = pl.Series(dtype=pl.UInt64), Wording(np.zeros(1, np.int64), np.zeros(0, np.int64))

    def wording(self, texts: pl.Series) -> Wording:
        if len(texts) > _MOST_REMEMBERED:
            return Wording.of(texts)
        hashes, (known_hashes, known) = texts.hash(), self._latest
        rows = look_up(hashes, known_hashes)
        new = Wording.of(texts.filter(rows < 0))
        lengths = np.append(np.diff(known.offsets), 0)[rows]
        lengths[rows < 0] = np.diff(new.offsets)
        wording = Wording(offsets_of(lengths), np.empty(lengths.sum(), np.int64))
        _merge(rows, *known, new.words, *wording)
        self._latest = hashes, wording
        return wording


@kernel
def _merge(
    rows: Int[np.ndarray, " text"],
    known_offsets: Int[np.ndarray, " known+1"],
    known_words: Int[np.ndarray, " known_word"],
    new_words: Int[np.ndarray, " new_word"],
    offsets: Int[np.ndarray, " text+1"],
    words: Int[np.ndarray, " word"],
) -> None:
    """Each text's words: those of its row among the known ones or, if that is -1, the next new ones."""
    taken = 0
    for text, row in enumerate(rows):
        source, first = (new_words, taken) if row < 0 else (known_words, known_offsets[row])
        length = offsets[text + 1] - offsets[text]
        for at in range(length):
            words[offsets[text] + at] = source[first + at]
        taken += length * (row < 0)


@kernel
def _split(
    letters: UInt[np.ndarray, " byte"],
    starts: Int[np.ndarray, " text+1"],
    offsets: Int[np.ndarray, " text+1"],
    words: Int[np.ndarray, " word"],
) -> None:
    """Words part at spaces, and lose their case and punctuation. Each sign of an unspaced script is one."""
    count = 0
    for text in range(len(starts) - 1):
        at, end, limit = starts[text], starts[text + 1], count + _MOST_WORDS
        while at < end and count < limit:
            word = slot = np.int64(0)
            while at < end:
                byte = np.int64(letters[at])
                is_sign = 0xE3 <= byte <= 0xE9 or (byte == 0xE0 and 0xB8 <= letters[at + 1] <= 0xBB)
                if is_sign and (word or slot):
                    break
                if is_sign:
                    word = (byte << 16) + (np.int64(letters[at + 1]) << 8) + letters[at + 2]
                    at += 3
                    break
                at += 1
                if byte <= 32:
                    break
                if byte >= 128 or 97 <= byte | 32 <= 122 or (word and 48 <= byte <= 57):
                    word = word * 257 + (byte | 32 if byte < 128 else byte) + _SLOTS
                elif not word and not slot and 48 <= byte <= 57:
                    slot = np.int64(_NUMBER)
                elif not word and not slot and (byte == 35 or byte == 36 or byte == 64):
                    slot = byte
                elif byte == 47 and at < end and letters[at] == 47 and word:  # the slashes of "https://"
                    slot = np.int64(_LINK)
            if word or slot:
                words[count] = slot or word
                count += 1
        offsets[text + 1] = count


@kernel
def _count(
    offsets: Int[np.ndarray, " text+1"],
    words: Int[np.ndarray, " word"],
    order: Int[np.ndarray, " text"],
    bounds: Int[np.ndarray, " scope+1"],
    sizes: Int[np.ndarray, " scope"],
    width: int,
    times: int,
    least_words: int,
    thinning: int,
    table: Int[np.ndarray, "row 4"],
    shares: Float[np.ndarray, " text"],
    sources: Int[np.ndarray, " text"],
) -> None:
    runs = np.empty((_MOST_WORDS + 1, 4), np.int64)
    for scope in range(len(sizes)):
        if bounds[scope + 1] - bounds[scope] <= times:
            continue
        size, room = sizes[scope], sizes[scope] - 1
        table[:size] = 0
        for text in order[bounds[scope] : bounds[scope + 1]]:
            start, length = offsets[text], offsets[text + 1] - offsets[text]
            span, covered, reached, count = min(width, length), 0, start, 0
            for first in range(start, start + length - span + 1):
                code, plain = 0, 0
                for at in range(first, first + span):
                    code = (code + words[at]) * _PRIME
                    plain += not 0 <= words[at] < _SLOTS
                code = (code ^ ((code >> 29) & 0x7FFFFFFFF)) * _PRIME
                runs[count, 0], runs[count, 1] = first, np.int32(code | 1)
                runs[count, 2] = ((code >> 32) & 0x7FFFFFFF) * size >> 31
                count += (plain >= max(least_words, span < width)) & (
                    (code >> 24) & ((1 << thinning) - 1) == 0
                )
            # Fetched together, the rows take little longer to come from memory than one does.
            for run in range(count):
                runs[run, 3] = table[runs[run, 2], 0]
            for run in range(count):
                first, mark, row = runs[run, 0], runs[run, 1], runs[run, 2]
                while table[row, 0] and table[row, 0] != mark:
                    row = row + 1 if row + 1 < size else 0
                if not table[row, 0] and room:
                    table[row, 0], table[row, 1], table[row, 2], table[row, 3] = mark, text, text, 1
                    room -= 1
                elif table[row, 0] and table[row, 2] != text:
                    table[row, 2] = text
                    table[row, 3] += 1
                if table[row, 3] > times:
                    covered += first + span - max(reached, first)
                    reached, sources[text] = first + span, table[row, 1]
            shares[text] = covered / max(length, 1)
