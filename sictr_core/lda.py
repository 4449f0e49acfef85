"""LDA on bags of words, and the word network to which WNTM applies it."""

import numpy as np
from jaxtyping import Float
from scipy.sparse import csr_array

from data_contracts.kernels import lda_e_step
from data_contracts.texts import Texts

ALPHA = 0.1
NETWORK_WINDOW = 10


def bags_of_words(texts: Texts) -> csr_array:
    """Posts by words."""
    parts = (np.ones(len(texts.words), np.float32), texts.words.copy(), texts.offsets.copy())
    counts = csr_array(parts, shape=(texts.size, texts.vocabulary))
    counts.sum_duplicates()
    return counts


def uses_of_words(texts: Texts) -> csr_array:
    """Words by posts. Turning the tokens over brings a word's repeats together, which spares a sort."""
    tokens = (
        np.ones(len(texts.words), np.float32),
        texts.words.astype(np.int32),
        texts.offsets.astype(np.int32),
    )
    counts = csr_array(tokens, shape=(texts.size, texts.vocabulary)).T.tocsr()
    counts.sum_duplicates()
    return counts


def unit_tf_idf(counts: csr_array, idf: Float[np.ndarray, " word"]) -> csr_array:
    """From words by posts."""
    weights = (1 + np.log(counts.data)) * np.repeat(idf, np.diff(counts.indptr))
    squares = csr_array((weights**2, counts.indices, counts.indptr), counts.shape).sum(axis=0)
    return csr_array(
        (weights / np.sqrt(squares)[counts.indices], counts.indices, counts.indptr), counts.shape
    )


def assign_words(
    documents: csr_array, phi: Float[np.ndarray, "word topic"]
) -> tuple[Float[np.ndarray, "document topic"], Float[np.ndarray, "word topic"]]:
    """Expected topic counts by document and by word."""
    by_document, by_word = np.zeros((documents.shape[0], phi.shape[1]), np.float32), np.zeros_like(phi)
    offsets, words = documents.indptr.astype(np.int64), documents.indices.astype(np.int32)
    lda_e_step(offsets, words, documents.data, phi, ALPHA, by_document, by_word)
    return by_document, by_word


def word_network(texts: Texts) -> csr_array:
    """WNTM's pseudo-documents: how many sliding windows hold each pair of distinct words."""
    lengths = np.repeat(texts.lengths, texts.lengths)
    places = np.arange(len(texts.words)) - np.repeat(texts.offsets[:-1], texts.lengths)
    last_window = np.maximum(lengths - NETWORK_WINDOW, 0)
    network = csr_array((texts.vocabulary, texts.vocabulary), dtype=np.float32)
    for distance in range(1, NETWORK_WINDOW):
        left = np.flatnonzero(places + distance < lengths)
        left = left[texts.words[left] != texts.words[left + distance]]
        first_window = np.maximum(places[left] + distance - NETWORK_WINDOW + 1, 0)
        windows = (np.minimum(places[left], last_window[left]) - first_window + 1).astype(np.float32)
        pairs = texts.words[left], texts.words[left + distance]
        network += csr_array((windows, pairs), shape=network.shape)
    return csr_array(network + network.T)
