"""Finds text that repeats whatever the subject: signatures, templates, default texts, emoticon codes."""

import polars as pl

_FEWEST_SETTINGS = 5
# So many words in a row do not repeat by chance.
_LONG_PASSAGE = 4
# A shorter passage is boilerplate if it holds this part of the uses of one of its words.
_OWN_SHARE = 0.5
# Where more than this part of all words repeats, the repeats are what the community has to say.
_MOST_BOILERPLATE = 0.5


def without_boilerplate(words: pl.Series, end: int, answered: pl.Series) -> pl.Series:
    """Each post's word numbers, without the `end`s that part its passages, and without boilerplate.

    A passage counts once for each setting: the words around it, and the post that they have `answered`.
    So the copies of one post, however many, make no boilerplate.
    """
    word, post, passage = pl.col("word"), pl.col("post"), pl.col("passage")
    tokens = (
        words.to_frame("word")
        .with_row_index("post")
        .explode("word")
        .with_columns(passage=((word == end) | (post != post.shift())).fill_null(True).cum_sum())
        .filter(word != end)
    )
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
    kept = tokens.filter(~passage.is_in(repeated["passage"].explode().implode()))
    if kept.height < (1 - _MOST_BOILERPLATE) * tokens.height:
        kept = tokens
    lists = kept.group_by(post.set_sorted()).agg(word)
    posts = pl.select(post=pl.int_range(len(words), dtype=pl.UInt32))
    return posts.join(lists, on="post", how="left", maintain_order="left")["word"].fill_null([])
