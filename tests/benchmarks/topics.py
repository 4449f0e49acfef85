"""The topics step against plain tomotopy: training on all user-interval documents, then `infer` on posts."""

import time
from datetime import date
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
import tomotopy
from scipy import sparse

from data_contracts.tables.topics import TOPIC_WORDS, WORDS
from data_contracts.vectors import to_matrix
from flows import api
from flows.engine.build import build_step
from flows.engine.runner import Runner
from flows.stages import topics
from flows.stages.topics.reading import read_posts
from flows.stages.topics.vocabulary import choose_vocabulary
from flows.store.results import Results
from flows.store.state import State
from flows.store.store import Store
from tests.benchmarks.commands import REAL_SETS

# Sweeps and rounds of inference: few, so as to find the peer's quickest way to each coherence.
PEER_EFFORTS = ((100, 20), (50, 10), (20, 10))
SEEDS = 3


def coherence(corpus, counts):
    """Mean NPMI of the pairs among each topic's ten likeliest words, by co-occurrence in posts."""
    shape = (len(corpus.documents), len(counts))
    present = sparse.csr_array(
        (np.ones(len(corpus.texts.words)), corpus.texts.words.copy(), corpus.texts.offsets.copy()), shape
    )
    present = (present.tocsc() > 0).astype(float)
    scores = []
    for words in np.argsort(-counts, axis=0)[:10].T:
        joint = (present[:, words].T @ present[:, words]).toarray() / shape[0] + 1e-12
        npmi = np.log(joint / np.outer(joint.diagonal(), joint.diagonal())) / -np.log(joint)
        scores.append(npmi[np.triu_indices(10, 1)].mean())
    return np.mean(scores)


def plain_tomotopy(corpus, vocabulary, sweeps, rounds, seed):
    words = pl.DataFrame(
        {
            "post": np.repeat(np.arange(len(corpus.documents)), corpus.texts.lengths),
            "word": vocabulary.gather(corpus.texts.words),
        }
    )
    words = words.with_columns(document=corpus.documents[words["post"]])
    documents, posts = (
        words.group_by(key, maintain_order=True).agg("word")["word"].to_list() for key in ("document", "post")
    )
    started = time.perf_counter()
    model = tomotopy.LDAModel(k=10, seed=seed)
    for document in documents:
        model.add_doc(document)
    model.train(sweeps)
    # `together` is twenty times quicker than the default.
    model.infer([model.make_doc(post) for post in posts], iterations=rounds, together=True)
    seconds = time.perf_counter() - started
    rows = {word: row for row, word in enumerate(model.used_vocabs)}
    phi = np.transpose([model.get_topic_word_dist(topic) for topic in range(10)])
    return seconds, phi[[rows[word] for word in vocabulary]]


def our_step(store, seed):
    """Beyond the peer's work, it reads and writes its tables and splits users and edges by topic."""
    state = store.remembered()
    state.settings = state.settings.model_copy(update={"seed": seed})
    results, started = Results(store.outputs, state), time.perf_counter()
    build_step(topics.STEP, results, Runner(results.settings.run), force=True)
    return time.perf_counter() - started, *fitted_corpus(results)


def fitted_corpus(results):
    """The posts in the model's words, those words, and the topics' counts of them."""
    model, used = results.read(TOPIC_WORDS), results.scan(WORDS).collect()
    vocabulary = choose_vocabulary(used, TOPIC_WORDS.empty(), [])
    corpus = read_posts(results, results.intervals, vocabulary).corpus("interval")
    counts = vocabulary.gather(model["word"], to_matrix(model["counts"], results.settings.topics.count))
    return corpus, vocabulary.table["word"], counts


def compare(name, folder, efforts):
    store = Store(folder)
    with store.writing():
        store.save_pending(State(sources=[str(REAL_SETS[name])], joint_until=date.max))
    api.stage("topics", store=folder)  # which also compiles
    trials = []
    for seed in range(SEEDS):
        seconds, corpus, words, counts = our_step(store, seed)
        trials.append(("influence", seconds, coherence(corpus, counts)))
        for sweeps, rounds in efforts:
            seconds, phi = plain_tomotopy(corpus, words, sweeps, rounds, seed)
            trials.append((f"tomotopy, all cores, {sweeps} sweeps", seconds, coherence(corpus, phi)))
    means = (
        pl.DataFrame(trials, ["method", "seconds", "npmi"], orient="row")
        .group_by("method", maintain_order=True)
        .mean()
    )
    return [
        {
            "work": "topics and post shares",
            "input": name,
            "method": method,
            "seconds": seconds,
            "note": f"NPMI {npmi:.3f}",
        }
        for method, seconds, npmi in means.iter_rows()
    ]


def run(quick):
    rows = []
    for name in ("congress",) if quick else ("congress", "reddit"):
        if REAL_SETS[name].exists():
            with TemporaryDirectory() as scratch:
                rows += compare(name, scratch, PEER_EFFORTS[-1:] if quick else PEER_EFFORTS)
    return rows
