"""Give each item a vector: the user's own, or an embedding of its text."""

import hashlib
from collections.abc import Iterable
from dataclasses import asdict
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from safetensors.numpy import load_file, save_file

from gemrec.columns import EMBEDDING, ITEM, TEXT
from gemrec.files import write_json
from gemrec.models import text
from gemrec.models.config import EmbeddingConfig
from gemrec.progress import Progress, Watcher, unwatched
from gemrec.runtime.code import code_digest
from gemrec.runtime.store import fingerprint

_KEYS = "keys.parquet"  # for each vector, a digest of its text and of all that embedded it
_MOST_SEARCHED = 5


def embed(
    items: Path,
    config: EmbeddingConfig,
    out: Path,
    watch: Watcher = unwatched,
    earlier: Iterable[Path] = (),
) -> None:
    """Write `vectors.safetensors`, in the items' order, and `embedder.json`: null if none ran.

    A text that the same embedder has met in one of the `earlier` results is not embedded again.
    """
    table = pq.read_table(items)
    is_given = EMBEDDING in table.column_names
    if is_given:
        vectors = np.stack(table[EMBEDDING].to_numpy())
    else:
        ids, texts = table[ITEM].to_pylist(), table[TEXT].to_pylist()
        keys = _keys(ids, texts, config)
        found = _look_up(keys, earlier)
        if found:
            watch(Progress(0, 0, notice=f"{len(found):,} of {len(ids):,} texts are unchanged"))
        if new := [row for row in range(len(ids)) if row not in found]:
            fresh = text.embed_texts([ids[r] for r in new], [texts[r] for r in new], config, watch)
            found.update(zip(new, fresh, strict=True))
        vectors = np.stack([found[row] for row in range(len(ids))])
        pq.write_table(pa.table({"key": keys}), out / _KEYS)
    save_file({"vectors": vectors.astype(np.float32, copy=False)}, out / "vectors.safetensors")
    write_json(out / "embedder.json", None if is_given else asdict(config))


def read_vectors(embedded: Path) -> np.ndarray:
    return load_file(embedded / "vectors.safetensors")["vectors"]


def _keys(ids: list[str], texts: list[str], config: EmbeddingConfig) -> pa.Array:
    weights = Path(config.model) if Path(config.model).is_dir() else None
    embedder = fingerprint([config, weights, code_digest(text.__name__)])
    # With no text, the vector follows from the id.
    named = (
        f"text {words}" if words else f"id {id_}" for id_, words in zip(ids, texts, strict=True)
    )
    return pa.array(hashlib.sha256(f"{embedder} {name}".encode()).digest() for name in named)


def _look_up(keys: pa.Array, earlier: Iterable[Path]) -> dict[int, np.ndarray]:
    found: dict[int, np.ndarray] = {}
    for folder in islice((f for f in earlier if (f / _KEYS).is_file()), _MOST_SEARCHED):
        known = pq.read_table(folder / _KEYS)["key"]
        places = pc.index_in(keys, known.combine_chunks()).fill_null(-1).to_numpy()
        if rows := [row for row in np.flatnonzero(places >= 0).tolist() if row not in found]:
            found.update(zip(rows, read_vectors(folder)[places[rows]], strict=True))
        if len(found) == len(keys):
            break
    return found
