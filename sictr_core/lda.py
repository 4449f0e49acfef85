"""The E step of LDA, and the word network to which WNTM applies it."""

import numba
import numpy as np
from jaxtyping import Float, Int
from scipy.sparse import csr_array

from sictr_core.texts import Texts

ALPHA = 0.1
ROUNDS = 10
NETWORK_WINDOW = 10


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _assign(
    offsets: Int[np.ndarray, " document+1"],
    words: Int[np.ndarray, " entry"],
    repeats: Float[np.ndarray, " entry"],
    phi: Float[np.ndarray, "word topic"],
    by_document: Float[np.ndarray, "document topic"],
    by_word: Float[np.ndarray, "word topic"],
) -> None:
    topics = phi.shape[1]
    shares = np.zeros(topics, np.float32)
    for document in range(len(offsets) - 1):
        for round_ in range(ROUNDS):
            for topic in range(topics):
                shares[topic] = by_document[document, topic] + ALPHA
                by_document[document, topic] = 0
            for entry in range(offsets[document], offsets[document + 1]):
                word, likelihood = np.uint32(words[entry]), np.float32(0)
                for topic in range(topics):
                    likelihood += shares[topic] * phi[word, topic]
                weight = repeats[entry] / likelihood
                for topic in range(topics):
                    by_document[document, topic] += weight * shares[topic] * phi[word, topic]
                if round_ == ROUNDS - 1:
                    for topic in range(topics):
                        by_word[word, topic] += weight * shares[topic] * phi[word, topic]


def assign_words(
    documents: csr_array, phi: Float[np.ndarray, "word topic"]
) -> tuple[Float[np.ndarray, "document topic"], Float[np.ndarray, "word topic"]]:
    """Expected topic counts by document and by word, from P(z | w, d) ∝ (n_dz + α) φ_zw."""
    by_document, by_word = np.zeros((documents.shape[0], phi.shape[1]), np.float32), np.zeros_like(phi)
    offsets, words = documents.indptr.astype(np.int64), documents.indices.astype(np.int32)
    _assign(offsets, words, documents.data, phi, by_document, by_word)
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
