"""Libraries that only an extra installs."""

from importlib import import_module
from typing import Any

from mm_attr.errors import InputError


def import_extra(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f'This needs {error.name}. In a clone of mm_attr, run: pip install ".[{extra}]"'
        ) from error
