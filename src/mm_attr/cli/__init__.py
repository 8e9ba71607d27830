"""The `mm-attr` command. Each command imports its job when it runs, to keep `--help` quick."""

import gc
import logging
import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import redirect_stdout

import typer

from mm_attr.cli import audit, demo, evaluate, export, fill, merge, push, search, serve, train
from mm_attr.errors import InputError, first_line

app = typer.Typer(
    help="Learn a catalogue's product attributes from titles and photos, and fill its blanks.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _command in (
    *(demo.demo, train.train, evaluate.evaluate, fill.fill, audit.audit),
    *(serve.serve, merge.merge, export.export, push.push),
):
    app.command()(_command)
app.add_typer(search.app, name="search")


@app.callback()
def _quiet_libraries(context: typer.Context) -> None:
    """Hide a bar for each file of weights, and timm's note on the classifier that we cut off."""
    logging.getLogger("timm").setLevel(logging.ERROR)
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")  # notes on SigLIP's own config
    warnings.filterwarnings("ignore", module="PIL")  # a photo that fails gets our own line
    if context.invoked_subcommand != "push":  # an upload is worth watching
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")


def run_app(app: typer.Typer, arguments: Sequence[str] | None = None) -> None:
    """Run a command line, with messages on standard error and a user's mistake as one line."""
    logger, is_first = logging.getLogger("mm_attr"), os.environ.get("RANK", "0") == "0"
    logger.handlers = [logging.StreamHandler()]
    logger.setLevel(logging.INFO if is_first else logging.ERROR)
    # A full collection walks every object of torch and transformers: a fifth of a short run.
    gc.set_threshold(*gc.get_threshold()[:2], 1000)
    try:
        with redirect_stdout(sys.stdout if is_first else None):  # a launch prints its result once
            app(arguments)
    except (InputError, OSError) as error:
        message = str(error) if isinstance(error, InputError) else first_line(error)
        sys.exit(f"Error: {' '.join(message.splitlines())}")


def main(arguments: Sequence[str] | None = None) -> None:
    run_app(app, arguments)
