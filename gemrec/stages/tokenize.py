"""Train the quantiser, give each item its Semantic ID, and check the codebooks' health."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch
from safetensors.torch import load_file, save_file

from gemrec.columns import CODES, ITEM
from gemrec.errors import GemrecError
from gemrec.files import read_json, write_json
from gemrec.models.config import QuantiserConfig
from gemrec.models.devices import best_device
from gemrec.models.quantiser import Quantiser, fit_quantiser, number_collisions
from gemrec.models.text import id_hash
from gemrec.progress import Watcher, unwatched
from gemrec.stages.embed import read_vectors

_COLLAPSED = 0.1  # of the first level's codes, or of the distinct vectors if those are fewer


def tokenize(
    items: Path,
    embedded: Path,
    config: QuantiserConfig,
    seed: int,
    out: Path,
    watch: Watcher = unwatched,
) -> None:
    """Write `semantic_ids.parquet`, `quantiser.safetensors` and `quantiser.json`."""
    ids = pq.read_table(items, columns=[ITEM])[ITEM]
    vectors = read_vectors(embedded)
    on_device = torch.from_numpy(vectors).to(best_device())
    quantiser = fit_quantiser(on_device, config, seed, watch)
    order = np.array([id_hash(item_id) for item_id in ids.to_pylist()])
    codes = number_collisions(quantiser(on_device).cpu().numpy(), order)

    size = quantiser.codebooks.shape[1]
    facts = health(codes, size)
    facts["distinct_vectors"] = len({hash(vector.tobytes()) for vector in vectors})
    used = facts["levels"][0]["used"]
    if used < _COLLAPSED * min(size, facts["distinct_vectors"]):
        raise GemrecError(
            f"The codebook has collapsed: the first level uses {used} of its {size} codes. Lower "
            "quantiser.learning_rate, raise quantiser.warmup_epochs, or use quantiser.method="
            "kmeans."
        )
    table = pa.table({ITEM: ids, **dict(zip(CODES, codes.T.astype(np.int32), strict=True))})
    pq.write_table(table, out / "semantic_ids.parquet")
    save_file(quantiser.state_dict(), out / "quantiser.safetensors")
    write_json(out / "quantiser.json", {"method": config.method, "shape": quantiser.shape, **facts})


def health(codes: np.ndarray, size: int) -> dict[str, Any]:
    """Each level's use and entropy, and the share of items that the counter has to tell apart."""
    levels = []
    for column in codes[:, :-1].T:
        counts = np.bincount(column, minlength=size)
        shares = counts[counts > 0] / len(column)
        entropy = float((shares * np.log2(1 / shares)).sum())
        levels.append({"used": len(shares), "entropy_bits": entropy, "counts": counts.tolist()})
    return {
        "codes": size,
        "levels": levels,
        "collision_rate": float((codes[:, -1] > 0).mean()),
        "largest_collision": int(codes[:, -1].max()) + 1,
    }


def read_codes(tokenized: Path) -> np.ndarray:
    table = pq.read_table(tokenized / "semantic_ids.parquet")
    return np.column_stack([table[name].to_numpy() for name in CODES]).astype(np.int64)


def read_quantiser(tokenized: Path) -> Quantiser:
    quantiser = Quantiser(**read_json(tokenized / "quantiser.json")["shape"])
    quantiser.load_state_dict(load_file(tokenized / "quantiser.safetensors"))
    return quantiser.eval()
