"""The one error that a user can mend, and its commonest causes."""

import errno
from collections.abc import Collection
from importlib import import_module
from typing import Any


class InputError(ValueError):
    """A mistake in a file or an option. The message is one line with the cause and the cure."""


def check_choice(name: str, value: str, allowed: Collection[str]) -> None:
    if value not in allowed:
        raise InputError(
            f"--{name.replace('_', '-')} is one of {', '.join(allowed)}, not {value!r}."
        )


def first_line(error: Exception) -> str:
    """Shorten a library's error, to quote it in an `InputError`."""
    return (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")


def download_error(name: str, error: Exception, cure: str) -> InputError:
    """A download also fails where its cache cannot be written, which has another cure."""
    if getattr(error, "errno", None) in (errno.EROFS, errno.EACCES, errno.ENOSPC):
        cure = "Set HF_HOME to a folder that can be written."
    return InputError(f"Cannot load {name}: {first_line(error)}. {cure}")


def import_extra(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f'This needs {error.name}. In a clone of mm_attr, run: pip install ".[{extra}]"'
        ) from error


class PhotoError(InputError):
    """A photo that cannot be used. Whole runs report it and go on with the product's text.

    Its message gets passed on, so it holds no folder and no secret. `folder` is for the terminal.
    """

    def __init__(self, message: str, folder: str = "") -> None:
        super().__init__(message)
        self.folder = folder

    def detached(self) -> PhotoError:
        """Return a copy without the traceback, which would keep a whole batch in memory."""
        return PhotoError(str(self), self.folder)
