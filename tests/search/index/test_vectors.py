import numpy as np

from mm_attr.search.index import vectors


def test_a_large_store_is_clustered_and_still_filters_exactly(monkeypatch, tmp_path):
    monkeypatch.setattr(vectors, "EXACT_LIMIT", 300)
    points = np.random.default_rng(0).normal(size=(6000, 8)).astype(np.float32)
    store, clusters = vectors.VectorStore(), []
    for start, end in ((0, 200), (200, 400), (400, 800), (800, 6000)):
        store.add(np.arange(start, end), points[start:end])
        store.settle()
        clusters.append(store.clusters)
    assert clusters == [0, 40, 40, 155]
    store.write(tmp_path / "vectors")
    store, scores = vectors.VectorStore(tmp_path / "vectors"), points @ points[0]
    farthest = scores.argsort()[:5]
    assert [id_ for id_, _ in store.search(points[0], 10, farthest)] == farthest[::-1].tolist()
    assert len(store.search(points[0], 3000)) == 3000
    best = store.search(points[0], 1)[0][0]
    assert best == scores.argmax()
    store.remove([best])
    assert store.search(points[0], 1)[0][0] != best
