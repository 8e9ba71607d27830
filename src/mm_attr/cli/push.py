from typing import Annotated

from typer import Argument, Option


def push(
    model: Annotated[str, Argument(metavar="MODEL", help="A model's or a checkpoint's folder.")],
    repo: Annotated[str, Argument(metavar="REPO", help="The Hub repository, as OWNER/NAME.")],
    public: Annotated[bool, Option("--public", help="Let anyone download it.")] = False,
) -> None:
    """Upload a model and its card to the Hugging Face Hub, privately by default."""
    from mm_attr.workflows.push import push

    print(push(model, repo, private=not public))
