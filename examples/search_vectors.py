"""Builds an approximate index with a chosen recall, saves it, and checks it against an exact search."""

import tempfile
from pathlib import Path

import numpy as np

import knnrs

# Stand-ins for embeddings: 128 columns that vary along only 12 directions.
rng = np.random.default_rng(0)
vectors = (rng.normal(size=(51_000, 12)) @ rng.normal(size=(12, 128))).astype(np.float32)
rows, queries = vectors[:50_000], vectors[50_000:]

index = knnrs.IvfIndex(rows, metric="cosine", recall=0.95)
print(f"recall measured while building: {index.measured_recall:.3f}")

with tempfile.TemporaryDirectory() as folder:
    index.save(Path(folder, "vectors.knnrs"))
    found = knnrs.load_index(Path(folder, "vectors.knnrs")).search(queries, k=10)

truth = knnrs.knn(rows, queries=queries, k=10, metric="cosine")
print(f"recall of new queries: {knnrs.evaluate.recall_at_k(found.indices, truth.indices):.3f}")
