import numpy as np

from data_contracts.texts import Texts, offsets_of


def texts_of(posts, vocabulary):
    words = np.array([word for post in posts for word in post], np.int32)
    return Texts(offsets_of(np.array([len(post) for post in posts], np.int64)), words, vocabulary)
