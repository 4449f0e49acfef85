"""A topic's leading words and who wrote them (X_t of TTIM §III-A), its name, its typical posts, its match."""

import re
from collections.abc import Iterable

import numpy as np
import polars as pl
import scipy
from jaxtyping import Bool, Float, Int

from data_contracts.kernels import kernel
from data_contracts.texts import Texts, offsets_of
from ttim_core.topics.corpus import Corpus

# The overlap (Bhattacharyya) from which two topics are on the same subject.
_SAME_SUBJECT = 0.5
# Sievert and Shirley's relevance: 1 ranks by probability alone, 0 by lift alone.
_RELEVANCE = 0.5
_NAME_WORDS, _NAME_LIFT = 3, 4
_STEM_LETTERS = 4
# Two words are a phrase if they stand together this often, and in this part of the leading one's uses.
_FEWEST_PHRASES, _PHRASE_SHARE = 5, 0.4
# A post is typical by its leading words per word, as though it had this many more that are not.
_IDLE_WORDS = 20
# They can mark a topic's tone, but never say what it is about, and names end up before clients.
_EXPLETIVE = re.compile(r"fuck|^(bull)?shit|^(damn|ass|asshole|bitch|crap|cunt|piss|pissed)$")


def leading_words(counts: Float[np.ndarray, "word topic"], limit: int) -> Int[np.ndarray, "topic rank"]:
    """Each topic's most telling words: frequent in it, and not merely frequent everywhere."""
    lift = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-9)
    relevance = counts**_RELEVANCE * lift ** (1 - _RELEVANCE)
    limit = min(limit, len(counts))
    leading = np.empty((counts.shape[1], limit), np.int64)
    for topic, own in enumerate(np.ascontiguousarray(-relevance.T) if limit else ()):
        near = np.flatnonzero(own <= np.partition(own, limit - 1)[limit - 1])
        leading[topic] = near[np.argsort(own[near], kind="stable")[:limit]]
    return leading


def naming_order(counts: Float[np.ndarray, "word topic"], topic: int) -> Int[np.ndarray, " word"]:
    """Some leading words, reordered for a name: it has room for few, which must set the topic apart."""
    lift = counts[:, topic] / counts.sum(axis=1)
    return np.argsort(-counts[:, topic] * lift**_NAME_LIFT, kind="stable")


def presentable(words: list[str]) -> list[str]:
    return [word for word in words if not _EXPLETIVE.search(word)]


def phrase_around(texts: Texts, word: int) -> list[int]:
    """The word, with the neighbour that it usually has, if any."""
    places = np.flatnonzero(texts.words == word)
    posts = texts.posts_of(places)
    before = texts.words[places[places > texts.offsets[posts]] - 1]
    after = texts.words[places[places + 1 < texts.offsets[posts + 1]] + 1]
    counts = np.array([np.bincount(side, minlength=texts.vocabulary) for side in (before, after)])
    counts[:, word] = 0
    is_after, other = divmod(int(counts.argmax()), texts.vocabulary)
    if counts.max() < max(_FEWEST_PHRASES, _PHRASE_SHARE * len(places)):
        return [word]
    return [word, other] if is_after else [other, word]


def name_topic(phrases: Iterable[list[str]]) -> str:
    """The first few phrases that share no word, nor forms of one. A lone letter says too little."""
    chosen: list[list[str]] = []
    for phrase in phrases:
        taken = {word[:_STEM_LETTERS] for other in chosen for word in other}
        if len("".join(phrase)) > 1 and taken.isdisjoint(word[:_STEM_LETTERS] for word in phrase):
            chosen.append(phrase)
        if len(chosen) == _NAME_WORDS:
            break
    return ", ".join(map(" ".join, chosen)).replace("_", " ")


def typicality(
    texts: Texts, shares: Float[np.ndarray, "post topic"], leading: Int[np.ndarray, "topic rank"]
) -> Float[np.ndarray, " post"]:
    """How well each post shows its main topic: it keeps to it, and is dense in its leading words."""
    is_leading = np.zeros((len(leading), texts.vocabulary), bool)
    np.put_along_axis(is_leading, leading, True, axis=1)
    main, hits = shares.argmax(axis=1), np.zeros(texts.size, np.float32)
    _count_leading(texts.offsets, texts.words, main, is_leading, hits)
    return shares[np.arange(texts.size), main] * hits / (texts.lengths + _IDLE_WORDS)


@kernel
def _count_leading(
    offsets: Int[np.ndarray, " post+1"],
    words: Int[np.ndarray, " token"],
    main: Int[np.ndarray, " post"],
    is_leading: Bool[np.ndarray, "topic word"],
    hits: Float[np.ndarray, " post"],
) -> None:
    """A word counts once in a post."""
    last_post = np.full(is_leading.shape[1], -1)
    for post in range(len(main)):
        for word in words[offsets[post] : offsets[post + 1]]:
            if is_leading[main[post], word] and last_post[word] != post:
                last_post[word] = post
                hits[post] += 1


def best_pairs(gains: Float[np.ndarray, "row column"]) -> tuple[np.ndarray, np.ndarray]:
    # SciPy loads `optimize` only here, which spares most nights half a second.
    return scipy.optimize.linear_sum_assignment(gains, maximize=True)


def match_topics(
    earlier: Float[np.ndarray, "word earlier"], later: Float[np.ndarray, "word later"]
) -> list[tuple[int, int, bool]]:
    """The best pairs of an earlier topic and a later one, and whether the two are on the same subject."""
    first, second = (np.sqrt(counts / np.maximum(counts.sum(axis=0), 1e-9)) for counts in (earlier, later))
    overlap = np.einsum("we,wl->el", first, second)
    pairs = zip(*best_pairs(overlap), strict=True)
    return [(int(old), int(new), bool(overlap[old, new] >= _SAME_SUBJECT)) for old, new in pairs]


def term_frequencies(corpus: Corpus, leading: Int[np.ndarray, "topic rank"]) -> pl.DataFrame:
    """The entries of X_t that are not zero: document, topic, rank, count."""
    texts, words = corpus.texts, leading.ravel()
    # A word may lead in several topics: these are the places in `leading` of each.
    places = Texts(offsets_of(np.bincount(words, minlength=texts.vocabulary)), np.argsort(words), len(words))
    tokens = np.flatnonzero((places.lengths > 0)[texts.words])
    documents = np.repeat(corpus.documents, np.diff(np.searchsorted(tokens, texts.offsets)))
    found = places.take(texts.words[tokens])
    entries, counts = np.unique(
        np.repeat(documents, found.lengths) * len(words) + found.words, return_counts=True
    )
    document, topic, rank = np.unravel_index(entries, (corpus.document_count, *leading.shape))
    return pl.DataFrame({"document": document, "count": counts, "topic": topic, "rank": rank})
