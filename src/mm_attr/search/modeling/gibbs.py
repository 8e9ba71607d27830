"""The inner loop of collapsed Gibbs sampling, compiled with numba."""

import numpy as np
from numpy.typing import NDArray

from mm_attr.errors import import_extra

numba = import_extra("numba", "search")

Counts = NDArray[np.float32]
Indices = NDArray[np.int32]


# Not cached, as numba then refuses to load where it has no folder to write in.
@numba.njit(fastmath=True, nogil=True, error_model="numpy")
def sweep(
    starts: NDArray[np.int64],
    words: Indices,
    topics: Indices,
    document_counts: Counts,
    word_counts: Counts,
    alpha: np.float32,
    uniforms: Counts,
) -> None:
    """Draw a new topic for each token of one language, updating the counts in place.

    `word_counts` is `[words, topics]` with the prior already added. `document_counts` covers both
    languages, which is all that makes this LDA bilingual.
    """
    one, count = np.float32(1), word_counts.shape[1]
    totals = word_counts.sum(axis=0)
    factors = np.empty(count, np.float32)
    order = np.empty(count, np.int32)
    for document in range(len(starts) - 1):
        own = document_counts[document]
        # The topics that the document already has hold most of the mass, so they are tried first.
        front, back = 0, count - 1
        for k in range(count):
            factors[k] = (own[k] + alpha) / totals[k]
            if own[k] > 0:
                order[front], front = k, front + 1
            else:
                order[back], back = k, back - 1
        for token in range(starts[document], starts[document + 1]):
            row, topic = word_counts[words[token]], topics[token]
            own[topic] -= one
            row[topic] -= one
            totals[topic] -= one
            factors[topic] = (own[topic] + alpha) / totals[topic]

            mass = np.float32(0)
            for k in range(count):
                mass += factors[k] * row[k]
            old = topic
            remaining = uniforms[token] * mass - factors[old] * row[old]
            if remaining > 0:
                for position in range(count):
                    other = order[position]
                    if other != old:
                        topic = other
                        remaining -= factors[other] * row[other]
                        if remaining <= 0:
                            break

            topics[token] = topic
            own[topic] += one
            row[topic] += one
            totals[topic] += one
            factors[topic] = (own[topic] + alpha) / totals[topic]
