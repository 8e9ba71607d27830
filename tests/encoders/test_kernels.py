"""The quicker routes give what PyTorch's own layers do."""

import gc

import pytest
import torch
from torch import nn

from mm_attr.cli.tuning import rare_full_collections
from mm_attr.encoders import kernels


@pytest.fixture
def chose_onednn(monkeypatch):
    if not torch.backends.mkldnn.is_available():
        pytest.skip("This build of PyTorch has no oneDNN.")
    monkeypatch.setattr(kernels, "HAS_WIDE_KERNELS", True)
    answers, suits = [], kernels._suits_onednn
    monkeypatch.setattr(kernels, "_suits_onednn", lambda *a: answers.append(suits(*a)) or suits(*a))
    return answers


@pytest.mark.parametrize("bias", [True, False])
def test_a_large_product_goes_through_onednn_unless_it_trains(chose_onednn, bias):
    layer, inputs = kernels.Linear(300, 500, bias=bias), torch.randn(9, 7, 300).transpose(0, 1)
    usual = layer(inputs)
    with torch.no_grad():
        torch.testing.assert_close(layer(inputs), usual)
    assert chose_onednn == [False, True]


@torch.no_grad()
def test_only_plain_1x1_convolutions_are_replaced(chose_onednn):
    layer, pixels = nn.Conv2d(128, 256, 1), torch.randn(2, 128, 9, 8)
    torch.testing.assert_close(kernels.PointwiseConvolution(layer)(pixels), layer(pixels))
    assert chose_onednn == [True]
    assert kernels.PointwiseConvolution.fits(layer)
    for options in ({"stride": 2}, {"padding": 1}, {"groups": 2}, {"kernel_size": 3}):
        assert not kernels.PointwiseConvolution.fits(
            nn.Conv2d(4, 4, **{"kernel_size": 1} | options)
        )


def test_the_garbage_collector_is_left_as_it_was():
    before = gc.get_threshold()
    with pytest.raises(KeyError), rare_full_collections():
        raise KeyError
    assert gc.get_threshold() == before
