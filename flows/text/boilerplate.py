"""Finds text that repeats whatever the subject: signatures, templates, default texts, emoticon codes."""

import polars as pl

_FEWEST_SETTINGS = 5
# So many words in a row do not repeat by chance.
_LONG_PASSAGE = 4
# A shorter passage is boilerplate if it holds this part of the uses of one of its words.
_OWN_SHARE = 0.5
# Where more than this part of all words repeats, the repeats are what the community has to say.
_MOST_BOILERPLATE = 0.5


def without_boilerplate(tokens: pl.DataFrame, answered: pl.Series, groups: pl.Series) -> pl.DataFrame:
    """The `post` and `word` of the tokens that neither end a passage nor are boilerplate.

    A passage counts once for each setting: the words around it, and the post that they have `answered`.
    So the copies of one post, however many, make no boilerplate. The posts' `groups` are judged apart, and
    share no word.
    """
    word, post, passage = pl.col("word"), pl.col("post"), pl.col("passage")
    starts_passage = (pl.col("is_end") | (post != post.shift())).fill_null(True)
    tokens = tokens.with_columns(passage=starts_passage.cum_sum()).filter(~pl.col("is_end")).drop("is_end")
    counts = tokens["word"].value_counts(name="uses")
    uses = word.replace_strict(counts["word"], counts["uses"], return_dtype=pl.UInt32)
    # Sums of hashes wrap around, and stand for the words in any order.
    passages = (
        tokens.with_columns(text=word.hash(), uses=uses)
        .group_by(passage.set_sorted())
        .agg(post.first(), pl.sum("text"), pl.min("uses"), length=pl.len())
        .with_columns(setting=pl.sum("text").over(post) + pl.lit(answered.hash()).gather(post))
    )
    repeated = (
        passages.filter(pl.col("uses") >= _FEWEST_SETTINGS, pl.col("text").is_duplicated())
        .group_by("text")
        .agg(passage, pl.first("length", "uses"), settings=pl.n_unique("setting"), copies=pl.len())
        .filter(
            pl.col("settings") >= _FEWEST_SETTINGS,
            (pl.col("length") >= _LONG_PASSAGE) | (pl.col("copies") >= _OWN_SHARE * pl.col("uses")),
        )
    )
    is_repeated = passage.is_in(repeated["passage"].explode().implode())
    length, group = pl.col("length"), pl.lit(groups).gather(post)
    is_minor = (length * is_repeated).sum().over(group) <= _MOST_BOILERPLATE * length.sum().over(group)
    dropped = passages.filter(is_repeated & is_minor)["passage"]
    return tokens.filter(~passage.is_in(dropped.implode())).drop("passage")
