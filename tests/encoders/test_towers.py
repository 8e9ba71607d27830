import pytest
import torch

from mm_attr.attributes.training.matcher import pretrained
from mm_attr.encoders.towers import load_tower, merging


@pytest.fixture
def vision():
    return load_tower(pretrained.PHOTO_ENCODER).model.vision_model.float().requires_grad_(False)


def test_with_nothing_to_merge_the_layers_are_those_of_transformers(vision, monkeypatch):
    monkeypatch.setattr(merging, "SHARES", (1, 1, 1, 1))
    pixels = torch.rand(2, 3, 48, 48)
    *_, pooled = merging.merged_layers(vision, pixels)
    torch.testing.assert_close(pooled[:, 0], vision(pixels).pooler_output, atol=0.01, rtol=0)


def test_merging_equal_patches_loses_nothing(vision):
    vision.embeddings.position_embedding.weight.zero_()
    pixels = torch.ones(1, 3, 48, 48)
    pixels[..., :16, :] = -1
    *layers, pooled = merging.merged_layers(vision, pixels)
    assert [layer.shape[1] for layer in layers] == [18, 13, 9]  # of 36
    torch.testing.assert_close(pooled[:, 0], vision(pixels).pooler_output, atol=0.01, rtol=0)
