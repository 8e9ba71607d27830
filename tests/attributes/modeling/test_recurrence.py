import torch
from torch import nn

from mm_attr.attributes.modeling.recurrence import PackedTexts, gru_step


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
