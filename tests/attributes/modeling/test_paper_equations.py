"""The network against Arslan et al.'s equations, written out with plain tensors."""

import math

import pytest
import torch
from support import SCHEMA

from mm_attr import (
    AttentiveMultiTaskForAttributes,
    AttributeConfig,
    MultimodalSequentialForAttributes,
    SelfAttentiveMultiTaskForAttributes,
)
from mm_attr.schema.chain import BOS, EOS

SIZE, HEADS = 16, 4
CHAIN = SCHEMA.encode({"category": "Tops", "colour": "Red", "type": "Vest"})


def build(head):
    torch.manual_seed(0)
    config = head.config_class(
        chain=SCHEMA.to_dict(),
        hidden_size=SIZE,
        num_attention_heads=HEADS,
        encoder_layers=4,
        decoder_layers=4,
        text_vocab_size=20,
        backbone="test_resnet",
    )
    model = head(config).eval()
    for name, weight in model.named_parameters():
        if "bias" in name:  # they start at zero, which would hide a misplaced one
            weight.data.normal_(std=0.2)
    return model


def run_gru(gru, inputs, suffix=""):
    """Equation 2, from a zero state."""
    w_x, w_s, b_x, b_s = (
        getattr(gru, f"{name}_l0{suffix}")
        for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
    )
    state, states = torch.zeros(SIZE), []
    for x in inputs:
        (r_x, z_x, n_x), (r_s, z_s, n_s) = (w_x @ x + b_x).chunk(3), (w_s @ state + b_s).chunk(3)
        reset, update = torch.sigmoid(r_x + r_s), torch.sigmoid(z_x + z_s)
        state = (1 - update) * torch.tanh(n_x + reset * n_s) + update * state
        states.append(state)
    return torch.stack(states)


def layer_norm(x):
    centred = x - x.mean(dim=-1, keepdim=True)
    return centred / (centred.square().mean(dim=-1, keepdim=True) + 1e-5).sqrt()


def multi_head(block, query, memory):
    """Equations 3 to 5. The key bias is random, to show that leaving it out changes nothing."""
    heads = []
    for rows in torch.arange(SIZE).chunk(HEADS):
        q = query @ block.query.weight[rows].T + block.query.bias[rows]
        k = memory @ block.key.weight[rows].T + torch.randn(len(rows))
        v = memory @ block.value.weight[rows].T + block.value.bias[rows]
        heads.append(torch.softmax(q @ k.T / math.sqrt(len(rows)), dim=-1) @ v)
    return torch.cat(heads, dim=-1) @ block.output.weight.T + block.output.bias


def encode_text(tower, ids):
    states = tower.embedding.weight[ids]
    for number, gru in enumerate(tower.layers, start=1):
        backward = run_gru(gru, states.flip(0), "_reverse").flip(0)
        output = torch.cat([run_gru(gru, states), backward], dim=-1)
        states = layer_norm((output + states) * math.sqrt(0.5) if number >= 3 else output)
    return layer_norm(states @ tower.projection.weight.T + tower.projection.bias)


@pytest.fixture
def inputs():
    torch.manual_seed(1)
    return {
        "input_ids": torch.tensor([[5, 9, 3, 7, 0, 0]]),
        "pixel_values": torch.rand(1, 3, 48, 32),
    }


@torch.no_grad()
def test_sequential_model(inputs):
    model = build(MultimodalSequentialForAttributes)
    text = encode_text(model.encoder.text, [5, 9, 3, 7])
    image = model.encoder(**inputs).image_states[0]

    states = layer_norm(run_gru(model.layers[0], model.embedding.weight[[BOS, *CHAIN]]))
    contexts = [
        multi_head(model.attention["image"], states, image),
        multi_head(model.attention["text"], states, text),
    ]
    for number, gru in enumerate(model.layers[1:], start=2):
        output = run_gru(gru, torch.cat([states, *contexts], dim=-1))
        states = layer_norm((output + states) * math.sqrt(0.5) if number >= 3 else output)
    probabilities = torch.softmax(states @ model.readout.output.weight.T, dim=-1)  # equation 6
    chain_probability = probabilities[range(4), [*CHAIN, EOS]].prod()  # equation 1

    result = model(**inputs, labels=torch.tensor([[*CHAIN, EOS]]))
    torch.testing.assert_close(result.logits[0].softmax(dim=-1), probabilities)
    torch.testing.assert_close(result.loss, -chain_probability.log() / 4)


@pytest.mark.parametrize(
    "head", [AttentiveMultiTaskForAttributes, SelfAttentiveMultiTaskForAttributes]
)
@torch.no_grad()
def test_attentive_models(head, inputs):
    model = build(head)
    text = encode_text(model.encoder.text, [5, 9, 3, 7])
    image = model.encoder(**inputs).image_states[0]
    pooled = torch.cat([text.mean(dim=0), image.mean(dim=0)])
    queries = (model.queries.weight @ pooled + model.queries.bias).view(3, SIZE)
    memory = torch.cat([image, text])  # equation 7
    if head is SelfAttentiveMultiTaskForAttributes:
        memory = torch.cat([queries, memory])  # equation 8

    logits = model(**inputs).logits[0]
    for index, position in enumerate(SCHEMA.positions):
        context = multi_head(model.attention[index], queries[index], memory)
        expected = model.readouts[index].output(torch.cat([context, queries[index]]))
        torch.testing.assert_close(logits[index, position.span], expected)


def test_a_bare_config_is_the_papers_network_and_it_trains_and_generates():
    config = AttributeConfig(chain=SCHEMA.to_dict(), text_vocab_size=100)
    model = MultimodalSequentialForAttributes(config)
    sized_by_data = 1024 * 100 + 2048 * len(SCHEMA.labels)
    # The authors' code has 222.6M, of which 2.1M are never used.
    assert model.num_parameters() - sized_by_data == pytest.approx(220.5e6, abs=0.1e6)

    batch = {"input_ids": torch.tensor([[5, 9, 3]]), "pixel_values": torch.rand(1, 3, 224, 224)}
    labels = torch.tensor([[*CHAIN, EOS]])
    assert model.encoder(**batch).image_states.shape == (1, 196, 1024)
    optimiser = torch.optim.SGD(model.parameters(), lr=1e-3)
    for _ in range(2):
        optimiser.zero_grad()
        (loss := model.train()(**batch, labels=labels).loss).backward()
        optimiser.step()
    assert model.eval()(**batch, labels=labels).loss < loss
    assert all(weight.grad is None for weight in model.encoder.image.parameters())
    category, _, kind = SCHEMA.decode(model.generate(**batch)[0, 1:-1]).values()
    assert [category, kind] in SCHEMA.nestings[0].pairs
