from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mm_attr.catalogue.layout import Layout
from mm_attr.cli import options
from mm_attr.errors import InputError

SAMPLE_HELP = "Products like those it will see, to calibrate --int8 on."


@options.shared_options(options.COLUMNS + options.CORPUS)
def export(
    layout: Layout,
    model: Annotated[str, Argument(metavar="MODEL", help=options.MODEL_HELP)],
    out: Annotated[Path, Option(metavar="FOLDER", help="Where to write the exported model.")],
    int8: Annotated[bool, Option("--int8", help="Use 8-bit arithmetic.")] = False,
    catalogue: Annotated[str | None, Option(metavar="FILE", help=SAMPLE_HELP)] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Write a copy of a model that runs in ONNX Runtime."""
    if int8 != bool(catalogue):
        raise InputError(
            "--int8 is calibrated on real products, which a model does not keep. "
            "Give both --int8 and --catalogue FILE, or neither."
        )
    from mm_attr.workflows.export import export_onnx

    export_onnx(model, out, int8=catalogue, layout=layout, overwrite=overwrite)
    print(f"The exported model is in {out}.")
