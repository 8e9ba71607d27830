"""Writing a whole model folder, on disk or on the Hub."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from huggingface_hub import CommitInfo, HfApi

from mm_attr.errors import InputError, first_line
from mm_attr.hub.card import model_card


def write_model_folder(model: Any, processor: Any, folder: Path, name: str = "my-model") -> None:
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    (folder / "README.md").write_text(model_card(model, name), encoding="utf-8")


def publish_folder(
    write: Callable[[Path, str], None],
    repo_id: str,
    *,
    private: bool | None = True,
    token: str | bool | None = None,
    commit_message: str | None = None,
    **commit_options: Any,
) -> CommitInfo:
    """Upload in one commit what `write` puts in a folder, given the repository's name.

    Saving afresh leaves behind whatever else the model's own folder holds.
    """
    private = private is not False
    api = HfApi(token=token)
    with _hub_errors(repo_id):
        repo_id = api.create_repo(repo_id, private=private, exist_ok=True).repo_id
        is_private = api.model_info(repo_id).private
    # An existing repository keeps its visibility, whatever create_repo was asked for.
    if private and not is_private:
        raise InputError(
            f"{repo_id} exists and is public, so nothing was uploaded. "
            "To publish there, pass --public (private=False in Python)."
        )
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder), repo_id)
        with _hub_errors(repo_id):
            return api.upload_folder(
                repo_id=repo_id,
                folder_path=folder,
                commit_message=commit_message or "Upload model",
                **commit_options,
            )


@contextmanager
def _hub_errors(repo_id: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the client's and its HTTP library's errors share no other base
        raise InputError(
            f"Cannot push to {repo_id}: {first_line(error)}. Check the name and the network, "
            "and log in with `hf auth login`."
        ) from error
