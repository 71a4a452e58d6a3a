"""The saved model: safetensors, Parquet and JSON in one folder. Nothing in it is a pickle."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from safetensors.torch import load_file, save_file
from torch import from_numpy

from gemrec.bundles.manifest import seal, verify
from gemrec.columns import BID, CODES, ITEM, TITLE
from gemrec.decoding.config import AuctionRules
from gemrec.errors import BundleError
from gemrec.files import read_json, write_json
from gemrec.models.backbone import Backbone, restore_backbone, weights_of
from gemrec.models.catalogue import Catalogue
from gemrec.models.co_occurrence import CoOccurrence
from gemrec.models.config import EmbeddingConfig, ModelConfig
from gemrec.models.devices import best_device
from gemrec.models.quantiser import Quantiser
from gemrec.models.text import Projection

KIND = "gem-rec"
FORMAT_VERSION = 1
_TENSORS = ("weights", "quantiser", "projection", "features", "companions")
_FILES = {"model.json", "catalogue.parquet", *(f"{name}.safetensors" for name in _TENSORS)}


@dataclass(frozen=True, eq=False)
class Bundle:
    backbone: Backbone
    embedder: EmbeddingConfig | None  # None if the user gave the vectors
    quantiser: Quantiser
    projection: Projection
    bids: np.ndarray  # each item's bid in training, or 0
    rules: AuctionRules  # the defaults of a request
    refit: bool  # whether it was trained on the held-out steps too
    settings: dict[str, Any]  # the run's, for the record

    @property
    def catalogue(self) -> Catalogue:
        return self.backbone.catalogue

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        catalogue = self.catalogue
        table = {ITEM: catalogue.ids, TITLE: catalogue.titles, "popularity": catalogue.popularity}
        table |= {BID: self.bids, **dict(zip(CODES, catalogue.codes.T, strict=True))}
        pq.write_table(pa.table(table), folder / "catalogue.parquet")
        tensors = (
            weights_of(self.backbone),
            self.quantiser.state_dict(),
            self.projection.state_dict(),
            {"features": from_numpy(catalogue.features)},
            {name: from_numpy(values) for name, values in vars(catalogue.co_occurrence).items()},
        )
        for name, group in zip(_TENSORS, tensors, strict=True):
            save_file(group, folder / f"{name}.safetensors")
        description = {
            "model": asdict(self.backbone.config),
            "embedder": asdict(self.embedder) if self.embedder else None,
            "quantiser": self.quantiser.shape,
            "rules": asdict(self.rules),
            "refit": self.refit,
            "settings": self.settings,
        }
        write_json(folder / "model.json", description)
        seal(folder, KIND, FORMAT_VERSION)

    @classmethod
    def load(cls, folder: Path) -> "Bundle":
        if missing := _FILES - {*verify(folder, KIND, FORMAT_VERSION)}:
            raise BundleError(f"{folder} is damaged: its manifest does not list {min(missing)}.")
        saved = read_json(folder / "model.json")
        weights, codebooks, basis, features, co_occurrence = (
            load_file(folder / f"{name}.safetensors") for name in _TENSORS
        )
        table = pq.read_table(folder / "catalogue.parquet")
        catalogue = Catalogue(
            table[ITEM].to_pylist(),
            table[TITLE].to_pylist(),
            np.column_stack([table[name].to_numpy() for name in CODES]),
            features["features"].numpy(),
            table["popularity"].to_numpy(),
            saved["quantiser"]["size"],
            CoOccurrence(**{name: values.numpy() for name, values in co_occurrence.items()}),
        )
        quantiser = Quantiser(**saved["quantiser"])
        quantiser.load_state_dict(codebooks)
        projection = Projection(saved["quantiser"]["dimensions"])
        projection.load_state_dict(basis)
        return cls(
            restore_backbone(ModelConfig(**saved["model"]), catalogue, weights).to(best_device()),
            EmbeddingConfig(**saved["embedder"]) if saved["embedder"] else None,
            quantiser,
            projection,
            table[BID].to_numpy(),
            AuctionRules(**saved["rules"]),
            saved["refit"],
            saved["settings"],
        )


def copy_bundle(
    source: Path, out: Path, swept: Path, settings: dict[str, Any] | None = None
) -> None:
    """Save the bundle again, with the sweep's rules and operating point as its defaults."""
    bundle = Bundle.load(source)
    rules = AuctionRules(**read_json(swept / "sweep.json")["rules"])
    replace(bundle, rules=rules, settings=settings or bundle.settings).save(out)
