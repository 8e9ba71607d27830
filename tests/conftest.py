import atexit
import os
import shutil
import tempfile

# Set before the libraries read them, and inherited by the commands that tests start.
CACHE = tempfile.mkdtemp(prefix="mm_attr-tests-")
atexit.register(shutil.rmtree, CACHE, ignore_errors=True)
os.environ |= {
    "HF_HOME": CACHE,
    "HF_ASSETS_CACHE": f"{CACHE}/assets",
    "HF_DATASETS_CACHE": f"{CACHE}/datasets",
    "HF_HUB_OFFLINE": "1",
    "CUDA_VISIBLE_DEVICES": "",
    "OMP_NUM_THREADS": "1",
    "no_proxy": "127.0.0.1",
}

import functools  # noqa: E402
import logging  # noqa: E402

import hypothesis  # noqa: E402
import pytest  # noqa: E402
import stand_ins  # noqa: E402
import timm  # noqa: E402
import torch  # noqa: E402
from support import TINY  # noqa: E402

from mm_attr import AttributePredictor, Recipe, load_catalogue, train  # noqa: E402
from mm_attr.attributes.training.matcher import pretrained  # noqa: E402
from mm_attr.catalogue.splits import validation_split  # noqa: E402
from mm_attr.cli import main  # noqa: E402
from mm_attr.workflows.demo import drawings  # noqa: E402

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session")
def backbone(tmp_path_factory):
    """A tiny random timm model, so that tests download nothing."""
    folder = tmp_path_factory.mktemp("backbone")
    torch.manual_seed(0)
    timm.models._hub.save_for_hf(timm.create_model("test_resnet"), folder, safe_serialization=True)
    return f"local-dir:{folder}"


@pytest.fixture(scope="session", autouse=True)
def default_encoders(tmp_path_factory):
    """Replaces the matcher's default encoders, and returns the real ones' names."""
    folder = tmp_path_factory.mktemp("encoders")
    replacements = {
        "ENGLISH_ENCODER": stand_ins.save_sentence_encoder(folder / "english"),
        "MULTILINGUAL_ENCODER": stand_ins.save_sentence_encoder(folder / "other", ["vestido rojo"]),
        "PHOTO_ENCODER": stand_ins.save_siglip(folder / "photo"),
    }
    real = {name: getattr(pretrained, name) for name in replacements}
    with pytest.MonkeyPatch.context() as patch:
        for name, value in replacements.items():
            patch.setattr(pretrained, name, value)
        yield real


@pytest.fixture(scope="session")
def catalogue(tmp_path_factory):
    return drawings.draw_catalogue(tmp_path_factory.mktemp("catalogue"), products=300)


@pytest.fixture(scope="session")
def fresh_catalogue(tmp_path_factory):
    """Products that no model has trained on."""
    return drawings.draw_catalogue(tmp_path_factory.mktemp("fresh"), products=60, seed=1)


@pytest.fixture(scope="session")
def tiny_recipe(backbone):
    defaults = {"backbone": backbone, "config": TINY, "epochs": 1, "learning_rate": 0.01}
    defaults["mixed_precision"] = "no"  # the default depends on the CPU
    return lambda **options: Recipe(**defaults | options)


@pytest.fixture(scope="session")
def trained(tmp_path_factory, catalogue, tiny_recipe):
    """Returns the folder of a trained model of the given head."""

    @functools.cache
    def folder(head):
        out = tmp_path_factory.mktemp(head)
        # Only the default head pays for cross-validation.
        products = load_catalogue(catalogue, drawings.LAYOUT)
        source = catalogue if head == "sequential" else validation_split(products)
        train(source, out, drawings.LAYOUT, tiny_recipe(head=head, epochs=20))
        return out

    return folder


@pytest.fixture(scope="session")
def model_folder(trained):
    return trained("sequential")


@pytest.fixture(scope="session")
def predictor(model_folder):
    return AttributePredictor.from_pretrained(model_folder)


@pytest.fixture
def command(capsys):
    """Runs `mm-attr` in this process. Returns its output, or the message of its failure."""

    def run(*arguments, fails=False):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        logging.getLogger("mm_attr").handlers.clear()
        assert bool(stop.value.code) == fails, stop.value.code
        if fails:
            assert "\n" not in stop.value.code
            return stop.value.code
        return capsys.readouterr().out

    return run
