"""Give each item a vector: the user's own, or an embedding of its text."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from safetensors.numpy import load_file, save_file

from gemrec.columns import EMBEDDING, ITEM, TEXT
from gemrec.files import write_json
from gemrec.models.config import EmbeddingConfig
from gemrec.models.text import embed_texts
from gemrec.progress import Watcher, unwatched


def embed(items: Path, config: EmbeddingConfig, out: Path, watch: Watcher = unwatched) -> None:
    """Write `vectors.safetensors`, in the items' order, and `embedder.json`: null if none ran."""
    table = pq.read_table(items)
    is_given = EMBEDDING in table.column_names
    if is_given:
        vectors = np.stack(table[EMBEDDING].to_numpy())
    else:
        vectors = embed_texts(table[ITEM].to_pylist(), table[TEXT].to_pylist(), config, watch)
    save_file({"vectors": vectors.astype(np.float32, copy=False)}, out / "vectors.safetensors")
    write_json(out / "embedder.json", None if is_given else asdict(config))


def read_vectors(embedded: Path) -> np.ndarray:
    return load_file(embedded / "vectors.safetensors")["vectors"]
