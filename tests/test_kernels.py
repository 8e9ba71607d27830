"""The quicker routes give what PyTorch's own layers do."""

import gc

import pytest
import torch
from torch import nn

from mm_attr.models import kernels
from mm_attr.models.recurrence import PackedTexts, gru_step
from mm_attr.streams import rare_full_collections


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


def test_packed_texts_give_the_states_and_gradients_of_a_gru():
    layer = nn.GRU(6, 5, bidirectional=True)
    texts = PackedTexts(torch.zeros(4, 9), torch.tensor([3, 9, 1, 3]))
    inputs, weights = torch.randn(16, 6, requires_grad=True), torch.randn(16, 10)
    ours, theirs = texts.recur(layer, inputs), layer(texts.packed._replace(data=inputs))[0].data
    torch.testing.assert_close(ours, theirs)
    wanted = [inputs, *layer.parameters()]
    torch.testing.assert_close(*(torch.autograd.grad(x, wanted, weights) for x in (ours, theirs)))


def test_single_steps_add_up_to_a_gru():
    layer, inputs = nn.GRU(6, 5), torch.randn(2, 3, 6)
    last = gru_step(layer, inputs[1], gru_step(layer, inputs[0], None))
    torch.testing.assert_close(last, layer(inputs)[0][-1])


def test_the_garbage_collector_is_left_as_it_was():
    before = gc.get_threshold()
    with pytest.raises(KeyError), rare_full_collections():
        raise KeyError
    assert gc.get_threshold() == before
