import numpy as np
import pytest

from mm_attr.metrics.retrieval import score_photos, score_words


def test_precision_and_recall_by_hand():
    relevant = np.array([[1, 0, 1, 0], [0, 1, 0, 0], [0, 0, 0, 0]], bool)
    scores = np.array([[4, 3, 2, 1]] * 3)
    words = score_words(scores, relevant)
    assert (words["word_precision"]["2"], words["word_recall"]["2"]) == (0.5, 0.75)
    assert score_words(None, relevant)["word_precision"]["2"] == 0.375
    assert score_photos(scores[:2], relevant[:2])["photo_recall"]["1"] == 0.5
    assert score_photos(None, relevant[:2])["photo_recall"]["2"] == pytest.approx(
        (5 / 6 + 1 / 2) / 2
    )
