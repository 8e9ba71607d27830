from typing import Annotated

from typer import Argument, Option


def push(
    model: Annotated[str, Argument(metavar="MODEL", help="A model's or a checkpoint's folder.")],
    repo: Annotated[str, Argument(metavar="REPO", help="The Hub repository, as OWNER/NAME.")],
    public: Annotated[bool, Option("--public", help="Let anyone download it.")] = False,
) -> None:
    """Upload a model and its card to the Hugging Face Hub, privately by default."""
    from mm_attr.inference.predictor import AttributePredictor

    predictor = AttributePredictor.from_pretrained(model, device="cpu")
    print(predictor.push_to_hub(repo, private=not public).commit_url)
