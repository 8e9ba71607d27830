"""Where a photo is, and how much of that others may see."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

USER_AND_PASSWORD = re.compile(r"(?<=://)[^/]*@")


def zip_member(archive: Path, member: str) -> str:
    """Name a photo inside the zip file at an absolute path, in the notation of `datasets`."""
    return f"zip://{member}::{archive}"


def is_url(photo: object) -> bool:
    return isinstance(photo, str) and photo[:8].lower().startswith(("http://", "https://"))


def photo_name(photo: object) -> str:
    """Name a photo by its file alone. A folder, a password or a query may be private."""
    if not isinstance(photo, str | os.PathLike):
        return "the photo"
    location = os.fspath(photo).partition("::")[0]
    if "://" in location:
        location = re.split("[?#;]", USER_AND_PASSWORD.sub("", location), maxsplit=1)[0]
    name = re.split(r"[/\\]", location.rstrip("/"))[-1]
    return f"the photo {name.rpartition('@')[2] if ':' in name else name:.100}"


def may_be_shown(photo: object, folders: Iterable[Path]) -> bool:
    """Say whether a photo is anything but a file outside these folders, links followed."""
    if not isinstance(photo, str | os.PathLike) or is_url(photo):
        return True
    try:
        file = Path(os.path.realpath(photo))
    except ValueError:  # no file has such a name
        return False
    return any(file.is_relative_to(os.path.realpath(folder)) for folder in folders)
