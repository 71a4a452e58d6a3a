"""Which weights an embedder's name stands for today."""

from contextlib import suppress
from pathlib import Path

from gemrec.models.config import EmbeddingConfig


def commit_of(config: EmbeddingConfig) -> str | None:
    """The hub's commit, or the downloaded one if the hub cannot be reached.

    With neither, the revision stays as it was given, and loading the embedder says what is wrong.
    """
    from huggingface_hub import hf_hub_download

    name = config.model if "/" in config.model else f"sentence-transformers/{config.model}"
    for file in ("modules.json", "config.json"):
        with suppress(OSError, ValueError):
            return Path(hf_hub_download(name, file, revision=config.revision)).parent.name
    return config.revision
