"""The saved ranker: its description, its weights, and the GEM-Rec bundle that it retrieves with."""

import shutil
from pathlib import Path

from pydantic import BaseModel
from safetensors.torch import load_file, save_file
from torch import nn

from gemrec.bundles.manifest import seal, verify
from gemrec.files import read_json, write_json
from gemrec.models.ugr.architecture import Schema
from gemrec.models.ugr.click_curve import ClickCurve
from gemrec.models.ugr.config import GeneratorConfig, ScreenConfig
from gemrec.settings.slates import CandidatesConfig

KIND = "ugr"
FORMAT_VERSION = 1
RETRIEVER = "retriever"
_DESCRIPTION = "ranker.json"
_WEIGHTS = "weights.safetensors"


class Description(BaseModel):
    model: GeneratorConfig
    screen: ScreenConfig
    candidates: CandidatesConfig
    inputs: Schema
    click_curve: ClickCurve | None  # none if the log had no ads
    simulated: bool


def save(folder: Path, description: Description, networks: nn.Module, retriever: Path) -> None:
    shutil.copytree(retriever, folder / RETRIEVER)
    save_file(networks.state_dict(), folder / _WEIGHTS)
    write_json(folder / _DESCRIPTION, description.model_dump())
    seal(folder, KIND, FORMAT_VERSION)


def describe(folder: Path) -> Description:
    """The description of a bundle that is whole, and of a format that this release reads."""
    verify(folder, KIND, FORMAT_VERSION)
    return Description.model_validate(read_json(folder / _DESCRIPTION))


def load_weights(folder: Path, networks: nn.Module) -> None:
    networks.load_state_dict(load_file(folder / _WEIGHTS))
    networks.eval()
