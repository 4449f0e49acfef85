"""The BTM fit beside bitermplus at 200 sweeps, which takes a quarter of an hour: quick mode skips it."""

import importlib.util
import io
import time
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
from scipy.sparse import csr_matrix

from data_contracts.texts import Texts, offsets_of
from flows.text import tokenise
from sictr_core.biterms import REACH
from sictr_core.lda import bags_of_words
from sictr_core.topic_models import fit_topics
from tests.texts import texts_of

DATA = Path(__file__).parents[3] / "shared" / "data"
POSTS, HELD_OUT, TOPICS, SWEEPS = 30_000, 3_000, 100, 200


def read_posts(name):
    if name == "Reddit":
        return pl.read_parquet(DATA / "reddit-college" / "posts.parquet")
    files = sorted((DATA / "congress" / "tweets").iterdir())
    days = (pl.read_ndjson(io.BytesIO(pa.input_stream(file, compression="zstd").read())) for file in files)
    return pl.concat(days, how="diagonal")


def split(texts):
    """Training and held-out posts of two words or more, in words that the training posts use five times."""
    words = tokenise(texts.gather(np.random.default_rng(0).permutation(len(texts))[:45_000]))
    words = words.filter(words.list.len() >= 2)[: POSTS + HELD_OUT]
    counts = words[:POSTS].explode().alias("word").value_counts()
    known = counts.filter(pl.col("count") >= 5)["word"].sort()
    words = words.list.filter(pl.element().is_in(known.implode()))
    numbers = words.explode().drop_nulls().cast(pl.Enum(known)).to_physical().to_numpy().astype(np.int32)
    posts = Texts(offsets_of(words.list.len().to_numpy()), numbers, len(known))
    return posts.between(0, POSTS), posts.between(POSTS, posts.size)


def quality(loadings, training, held_out):
    """Log likelihood per held-out biterm, and the mean NPMI of each topic's ten commonest words."""
    posts, words, logs = np.repeat(np.arange(held_out.size), held_out.lengths), held_out.words, []
    for gap in range(1, REACH + 1):
        left = np.flatnonzero(posts[:-gap] == posts[gap:])
        logs.append(np.log(np.einsum("bt,bt->b", loadings[words[left]], loadings[words[left + gap]])))
    uses, (first, second), coherence = (
        (bags_of_words(training) > 0).astype(float).tocsc(),
        np.triu_indices(10, 1),
        [],
    )
    for top in np.argsort(-loadings, axis=0)[:10].T:
        joint = (uses[:, top].T @ uses[:, top]).toarray() / training.size + 1e-12
        both = joint[first, second]
        coherence.append(np.log(both / joint[first, first] / joint[second, second]) / -np.log(both))
    return f"held-out log likelihood {np.concatenate(logs).mean():.3f}, NPMI {np.mean(coherence):.3f}"


def fit_ours(training, seed):
    blank = np.zeros((training.vocabulary, TOPICS), np.float32)
    return fit_topics("btm", training, blank, np.random.default_rng(seed)).loadings[:, : blank.shape[1]]


def fit_bitermplus(training, seed):
    import bitermplus

    biterms = bitermplus.get_biterms(np.split(training.words, training.offsets[1:-1]), as_array=True)
    counts, names = (
        csr_matrix(bags_of_words(training).astype(int)),
        np.arange(training.vocabulary).astype(str),
    )
    model = bitermplus.BTM(counts, names, T=TOPICS, alpha=50 / TOPICS, beta=0.01, seed=seed)
    model.fit(biterms, iterations=SWEEPS, verbose=False)
    return model.matrix_topics_words_.T * np.sqrt(model.theta_)


def timed(fit, training):
    """Both run on one thread, so processor time is the fair measure on a busy machine."""
    started = time.process_time()
    return fit(training, 0), time.process_time() - started


def run(quick):
    if not DATA.exists():
        return []
    rows, (_, compiling) = [], timed(fit_ours, texts_of([[0, 1]], 2))
    for name in ("Reddit", "Congress"):
        training, held_out = split(read_posts(name)["text"])
        where = {"work": "BTM fit, 100 topics", "input": f"{name}, {POSTS:,} posts"}
        loadings, seconds = timed(fit_ours, training)
        note = f"{quality(loadings, training, held_out)}; {compiling:.1f} s to compile or load, not counted"
        rows.append({**where, "method": "influence", "seconds": seconds, "note": note})
        if quick or importlib.util.find_spec("bitermplus") is None:
            seconds, note = None, "skipped in quick mode" if quick else "not installed"
        else:
            loadings, seconds = timed(fit_bitermplus, training)
            note = f"{SWEEPS} sweeps; {quality(loadings, training, held_out)}"
        rows.append({**where, "method": "bitermplus", "seconds": seconds, "note": note})
    return rows


if __name__ == "__main__":
    print(*run(quick=False), sep="\n")
