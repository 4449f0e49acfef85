"""Finds text that repeats whatever the subject: signatures, templates, default texts, emoticon codes."""

import numpy as np
import polars as pl
from jaxtyping import Int, UInt

from data_contracts.kernels import kernel
from data_contracts.texts import Texts, ranges

_FEWEST_SETTINGS = 5
# So many words in a row do not repeat by chance.
_LONG_PASSAGE = 4
# A shorter passage is boilerplate if it holds this part of the uses of one of its words.
_OWN_SHARE = 0.5
# Where more than this part of all words repeats, the repeats are what the community has to say.
_MOST_BOILERPLATE = 0.5


def without_boilerplate(texts: Texts, end: int, answered: UInt[np.ndarray, " post"]) -> Texts:
    """Without the word that marks the `end` of a passage, and without boilerplate.

    A passage counts once for each setting: the words around it, and the hash of the post that they have
    `answered`. So the copies of one post, however many, make no boilerplate.
    """
    is_dropped = texts.words == end
    most = np.count_nonzero(is_dropped) + texts.size
    spans, hashes = np.zeros((3, most), np.int64), np.zeros((2, most), np.uint64)
    of_words = pl.int_range(texts.vocabulary, eager=True).hash().to_numpy()
    _find_passages(texts.offsets, texts.words, end, of_words, answered, spans, hashes)
    text = pl.col("text")
    passages = pl.DataFrame(
        dict(zip(("first", "length", "uses", "text", "setting"), (*spans, *hashes), strict=True))
    )
    passages = passages.filter(pl.col("uses") >= _FEWEST_SETTINGS).filter(text.is_duplicated())
    repeated = (
        passages.group_by(text)
        .agg(pl.first("length", "uses"), settings=pl.n_unique("setting"), copies=pl.len())
        .filter(
            pl.col("settings") >= _FEWEST_SETTINGS,
            (pl.col("length") >= _LONG_PASSAGE) | (pl.col("copies") >= _OWN_SHARE * pl.col("uses")),
        )
    )
    passages = passages.filter(text.is_in(repeated["text"].implode()))
    if passages["length"].sum() <= _MOST_BOILERPLATE * np.count_nonzero(~is_dropped):
        is_dropped[ranges(passages["first"].to_numpy(), passages["length"].to_numpy())] = True
    return texts.without(is_dropped)


@kernel
def _find_passages(
    offsets: Int[np.ndarray, " post+1"],
    words: Int[np.ndarray, " token"],
    end: int,
    of_words: UInt[np.ndarray, " word"],
    answered: UInt[np.ndarray, " post"],
    spans: Int[np.ndarray, "3 passage"],
    hashes: UInt[np.ndarray, "2 passage"],
) -> None:
    """`spans` gets each passage's first token, its length, and the uses of its rarest word.

    `hashes` gets its own and its setting's. Sums of hashes wrap around, and stand for the words in any order.
    """
    uses = np.zeros(len(of_words), np.int64)
    for word in words:
        uses[word] += 1
    count = 0
    for post in range(len(answered)):
        at, stop, opened, setting = offsets[post], offsets[post + 1], count, answered[post]
        while at < stop:
            first, rarest, code = at, len(words), np.uint64(0)
            while at < stop and words[at] != end:
                rarest, code = min(rarest, uses[words[at]]), code + of_words[words[at]]
                at += 1
            if at > first:
                spans[0, count], spans[1, count], spans[2, count] = first, at - first, rarest
                hashes[0, count] = code
                setting += code
                count += 1
            at += 1
        hashes[1, opened:count] = setting
