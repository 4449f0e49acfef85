"""Finds text that repeats whatever the subject: signatures, templates, default texts, emoticon codes."""

import numpy as np
import polars as pl
from jaxtyping import Bool, UInt

from data_contracts.texts import Texts

_FEWEST_SETTINGS = 5
# So many words in a row do not repeat by chance.
_LONG_PASSAGE = 4
# A shorter passage is boilerplate if it holds this part of the uses of one of its words.
_OWN_SHARE = 0.5
# Where more than this part of all words repeats, the repeats are what the community has to say.
_MOST_BOILERPLATE = 0.5


def without_boilerplate(
    texts: Texts, is_end: Bool[np.ndarray, " token"], answered: UInt[np.ndarray, " post"]
) -> Texts:
    """Without the tokens that end a passage, and without boilerplate.

    A passage counts once for each setting: the words around it, and the hash of the post that they have
    `answered`. So the copies of one post, however many, make no boilerplate.
    """
    opens = np.append(True, is_end)
    opens[texts.offsets] = True
    texts, firsts = texts.without(is_end), np.flatnonzero(opens[:-1][~is_end])
    if not len(firsts):
        return texts
    posts, lengths = texts.posts_of(firsts), np.diff(firsts, append=len(texts.words))
    uses = np.minimum.reduceat(np.bincount(texts.words)[texts.words], firsts)
    # Sums of hashes wrap around, and stand for the words in any order.
    passages = np.add.reduceat(pl.Series(texts.words).hash().to_numpy(), firsts)
    settings = answered.copy()
    np.add.at(settings, posts, passages)
    repeated = (
        pl.DataFrame({"text": passages, "setting": settings[posts], "length": lengths, "uses": uses})
        .filter(uses >= _FEWEST_SETTINGS)
        .filter(pl.col("text").is_duplicated())
        .group_by("text")
        .agg(pl.first("length", "uses"), settings=pl.n_unique("setting"), copies=pl.len())
        .filter(
            pl.col("settings") >= _FEWEST_SETTINGS,
            (pl.col("length") >= _LONG_PASSAGE) | (pl.col("copies") >= _OWN_SHARE * pl.col("uses")),
        )
    )
    is_repeated = np.repeat(pl.Series(passages).is_in(repeated["text"].implode()).to_numpy(), lengths)
    return texts if is_repeated.mean() > _MOST_BOILERPLATE else texts.without(is_repeated)
