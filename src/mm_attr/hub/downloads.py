"""Fetching a pretrained encoder, and saying so the first time."""

import logging
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

from huggingface_hub import HfApi, snapshot_download, try_to_load_from_cache

from mm_attr.errors import InputError, first_line

logger = logging.getLogger(__name__)

SMALL_FILES = ("*config.json", "tokenizer.json", "special_tokens_map.json", "*.model", "vocab.txt")
WEIGHT_FILES = ("model*.safetensors*", "pytorch_model*.bin*")  # the first kind that it has


def encoder_folder(name: str, cure: str) -> str:
    """Return the folder of a Hub model or `name` itself. A cached model needs no network."""
    if Path(name).exists() or name.count("/") != 1 or Path(name).parent.exists():
        return name
    with suppress(ValueError):  # a name that the Hub could not have
        for weights in ("model.safetensors", "pytorch_model.bin"):
            found = [try_to_load_from_cache(name, file) for file in (weights, "config.json")]
            if all(isinstance(file, str) for file in found):
                return str(Path(str(found[0])).parent)
    try:
        files = HfApi().model_info(name, files_metadata=True).siblings or []
        sizes = {file.rfilename: file.size or 0 for file in files if "/" not in file.rfilename}
        small = [file for file in sizes if any(fnmatch(file, each) for each in SMALL_FILES)]
        kinds = ([file for file in sizes if fnmatch(file, kind)] for kind in WEIGHT_FILES)
        large = next(filter(None, kinds), [])
        megabytes = sum(sizes[file] for file in [*small, *large]) / 1e6
        logger.info("Downloading %s (%.0f MB). This happens once.", name, megabytes)
        snapshot_download(name, allow_patterns=small)  # the weights come last, and mark it whole
        return snapshot_download(name, allow_patterns=[*small, *large])
    except Exception as error:  # the client's and its HTTP library's errors share no other base
        raise InputError(f"Cannot download {name}: {first_line(error)[:120]}. {cure}") from error
