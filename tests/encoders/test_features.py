import pytest
import torch
from datasets import Dataset
from PIL import Image

from mm_attr import AttributePredictor
from mm_attr.encoders.backbone import Backbone, BackboneConfig, describe_backbone
from mm_attr.encoders.extraction import KEY_COLUMN, FeatureExtractor
from mm_attr.schema.problems import Problems


def test_features_are_computed_once_and_never_stale(model_folder, tmp_path):
    loaded = AttributePredictor.from_pretrained(model_folder)
    backbone, processor = loaded.model.encoder.image.backbone, loaded.processor
    photo = tmp_path / "photo.bmp"
    products = Dataset.from_dict({"image": [str(photo), None, str(tmp_path / "gone.jpg")]})

    def extractions():
        extractor, problems = FeatureExtractor(backbone, processor.image_size), Problems()
        batches = []
        extractor.network.register_forward_hook(lambda *_: batches.append(1))
        key, *absent = extractor.add_keys(products, problems)[KEY_COLUMN]
        assert (absent, problems.counts.total()) == ([None, None], 1)
        extracted = len(batches)
        direct = backbone(processor(images=[photo])["pixel_values"])
        torch.testing.assert_close(extractor.cache.read([key]), direct, atol=1e-3, rtol=1e-3)
        return extracted

    Image.new("RGB", (20, 20), "teal").save(photo)
    assert [extractions(), extractions()] == [1, 0]
    Image.new("RGB", (20, 20), "pink").save(photo)  # the same name and the same length
    assert extractions() == 1
    next(backbone.parameters()).data += 0.1
    assert extractions() == 1
    processor.image_size = [32, 32]
    assert extractions() == 1


@pytest.mark.parametrize("summaries", [False, True])
@pytest.mark.parametrize(
    "name", ["test_efficientnet", "test_convnext", "test_vit", "swin_tiny_patch4_window7_224"]
)
def test_timm_families(name, summaries):
    fields, fixed_size = describe_backbone(name)
    backbone = Backbone(BackboneConfig(summaries=summaries, **fields))
    height, width = fixed_size or (64, 48)
    features = backbone(torch.rand(2, 3, height, width))
    cells = 25 if summaries else (height // 16) * (width // 16)
    assert features.shape == (2, backbone.summary_size + cells * backbone.channels)


@pytest.mark.parametrize("name", ["mobilenetv3_small_050", "efficientnet_es", "resnet18"])
def test_folding_batch_norms_changes_no_feature(name):
    torch.manual_seed(0)
    backbone, pixels = (
        Backbone(BackboneConfig(backbone=name, summaries=True)),
        torch.rand(2, 3, 80, 64),
    )
    for module in backbone.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            for values in (module.running_mean, module.running_var, module.weight.data):
                values.uniform_(0.5, 1)
    folded = backbone.for_inference()
    assert not any(isinstance(module, torch.nn.BatchNorm2d) for module in folded.modules())
    torch.testing.assert_close(folded(pixels), backbone(pixels), atol=1e-3, rtol=1e-3)
