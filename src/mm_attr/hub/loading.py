"""Opening anything saved: its name, its format version and its faults."""

import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from transformers import PreTrainedConfig

from mm_attr.errors import InputError, download_error, first_line

FORMAT_VERSION = 2  # of models, indexes and reviews alike
HUB_OPTIONS = ("cache_dir", "local_files_only", "revision", "subfolder", "token")

# transformers swaps torch's default type and some of its functions while it builds a model.
BUILDING = threading.RLock()


def check_version(version: int, name: object = "This model") -> None:
    if version > FORMAT_VERSION:
        raise InputError(f"{name} was saved by a newer mm_attr. Upgrade mm_attr to load it.")


def hub_options(options: Mapping[str, Any]) -> dict[str, Any]:
    return {key: options[key] for key in HUB_OPTIONS if key in options}


@contextmanager
def loading(name: str | os.PathLike[str], cure: str, **options: Any) -> Iterator[dict[str, Any]]:
    """Yield a model's saved config. A fault in any of its files becomes one line with `cure`."""
    name = os.fspath(name)
    # A mistyped folder is refused here, before the Hub is asked for it.
    if not Path(name).exists() and (name.count("/") != 1 or Path(name).parent.exists()):
        raise InputError(f"There is no model at {name}. {cure}")
    if Path(name).is_dir() and not Path(name, "config.json").exists():
        raise InputError(f"{name} is not a model: it has no config.json. {cure}")
    try:
        config, _ = PreTrainedConfig.get_config_dict(name, **options)
        check_version(config.get("format_version", 0), name)
        with BUILDING:
            yield config
    except InputError:
        raise
    except (OSError, ValueError, TypeError, KeyError, RuntimeError, SafetensorError) as error:
        if Path(name).exists():
            raise InputError(
                f"Cannot load the model {name}: {first_line(error)}. {cure}"
            ) from error
        raise download_error(f"the model {name}", error, cure) from error
