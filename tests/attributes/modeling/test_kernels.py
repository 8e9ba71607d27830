import pytest
import torch

from mm_attr.attributes.modeling import kernels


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
