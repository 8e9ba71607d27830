"""Running an `nn.GRU`'s weights step by step, which on a CPU is quicker than the layer itself.

Its backward pass over packed texts grows with the square of their length, and its products do
not go through `kernels`.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from mm_attr.attributes.modeling.kernels import linear


def _project(layer: nn.GRU, name: str, inputs: Tensor) -> Tensor:
    return linear(inputs, getattr(layer, f"weight_{name}"), getattr(layer, f"bias_{name}"))


def _next_state(from_input: Tensor, from_state: Tensor, state: Tensor) -> Tensor:
    given, held = from_input.chunk(3, dim=1), from_state.chunk(3, dim=1)
    reset, update = (held[0] + given[0]).sigmoid(), (held[1] + given[1]).sigmoid()
    candidate = (given[2] + held[2] * reset).tanh()
    return (state - candidate) * update + candidate


def gru_step(layer: nn.GRU, inputs: Tensor, state: Tensor | None) -> Tensor:
    """Return the `[batch, hidden]` state after one input. None is the zero state."""
    if state is None:
        state = inputs.new_zeros(inputs.shape[0], layer.hidden_size)
    return _next_state(_project(layer, "ih_l0", inputs), _project(layer, "hh_l0", state), state)


class PackedTexts:
    """A batch of texts without its padding, so that no layer reads or computes any."""

    def __init__(self, input_ids: Tensor, lengths: Tensor) -> None:
        self.width = input_ids.shape[1]
        self.packed = pack_padded_sequence(
            input_ids, lengths.cpu(), batch_first=True, enforce_sorted=False
        )
        self.ids = self.packed.data

    def recur(self, layer: nn.GRU, states: Tensor) -> Tensor:
        """Run a bidirectional layer."""
        if not states.is_cpu:
            return layer(self.packed._replace(data=states))[0].data
        directions = [self._direction(layer, states, backwards) for backwards in (False, True)]
        return torch.cat(directions, dim=1)

    def _direction(self, layer: nn.GRU, inputs: Tensor, backwards: bool) -> Tensor:
        suffix, order = ("l0_reverse", -1) if backwards else ("l0", 1)
        steps = _project(layer, f"ih_{suffix}", inputs).split(self.packed.batch_sizes.tolist())
        state, outputs = inputs.new_zeros(0, layer.hidden_size), []
        for step in steps[::order]:
            if len(step) != len(state):  # the longest texts come first, so the last rows change
                state = functional.pad(state, (0, 0, 0, len(step) - len(state)))
            state = _next_state(step, _project(layer, f"hh_{suffix}", state), state)
            outputs.append(state)
        return torch.cat(outputs[::order])

    def padded(self, states: Tensor) -> Tensor:
        packed = self.packed._replace(data=states)
        return pad_packed_sequence(packed, batch_first=True, total_length=self.width)[0]
