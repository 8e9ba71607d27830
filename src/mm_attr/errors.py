"""The one error that a user can mend."""

from collections.abc import Collection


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
