"""Embedding a sample of a catalogue, against plain sentence-transformers, in CPU seconds.

python -m benchmarks.embedding OUT/items.parquet
"""

import sys
import time

import numpy as np
import pyarrow.parquet as pq
from sentence_transformers import SentenceTransformer

from gemrec.columns import TEXT
from gemrec.models.config import EmbeddingConfig
from gemrec.models.text import embed_texts

SAMPLE = 2000


def plain(texts: list[str], config: EmbeddingConfig) -> np.ndarray:
    embedder = SentenceTransformer(config.model, device="cpu")
    embedder.max_seq_length = config.max_tokens
    return embedder.encode(texts, normalize_embeddings=True)


def main(items: str) -> None:
    known = sorted({*pq.read_table(items)[TEXT].to_pylist()} - {""})
    texts = np.random.default_rng(0).permutation(known)[:SAMPLE].tolist()
    config, vectors, seconds = EmbeddingConfig(), {}, {}
    plain(texts[:8], config)
    for name, embed in (("plain", plain), ("gemrec", lambda t, c: embed_texts(t, t, c))):
        started = time.process_time()
        vectors[name] = embed(texts, config)
        seconds[name] = time.process_time() - started
        print(f"{name:7} {seconds[name]:.1f} s for {len(texts):,} texts")
    cosines = (vectors["plain"] * vectors["gemrec"]).sum(1)
    print(f"{seconds['plain'] / seconds['gemrec']:.2f} times as fast")
    print(f"Cosine with the plain vectors: mean {cosines.mean():.4f}, least {cosines.min():.4f}")


if __name__ == "__main__":
    main(sys.argv[1])
