"""Weighing a text's grams by how rare they are in the catalogue."""

from dataclasses import dataclass

import torch
from scipy import sparse
from torch import Tensor

from mm_attr.attributes.modeling.matcher.reading import Fitted, Reading
from mm_attr.encoders.grams import MIDDLE, OPENING, REST

SKETCH_SIZE = 4096
ZONES = {"head": MIDDLE, "opening": OPENING, "text": REST}  # each includes those before it


@dataclass
class Mentions:
    """`[grams of the names, batch]` matrices: ones for what a zone has, and the grams' weights."""

    zones: dict[str, sparse.csr_array]
    weighted: sparse.csr_array


def lookup(known: Tensor, ids: Tensor) -> tuple[Tensor, Tensor]:
    """Return each id's place in the sorted `known`, and whether it is there."""
    places = torch.searchsorted(known, ids.contiguous()).clamp(max=len(known) - 1)
    return places, known[places] == ids


class Wording(Fitted):
    """The sorted grams that recur in the catalogue, and those of the values' names.

    Attributes:
        recurring: `[grams]`, starting with the padding.
        rarity: `[grams]`, the inverse document frequency. The first stands for any other gram.
        named: The grams that some name has, also starting with the padding.
    """

    recurring: Tensor
    rarity: Tensor
    named: Tensor

    def fit(self, catalogue: Reading) -> None:
        ids, counts = catalogue.gram_ids[catalogue.gram_ids != 0].unique(return_counts=True)
        ids, counts = ids[counts > 1], torch.cat([counts.new_ones(1), counts[counts > 1]])
        self.keep(recurring=torch.cat([ids.new_zeros(1), ids]))
        self.keep(rarity=(1 + (len(catalogue) / counts).log()).half())

    def rarity_of(self, ids: Tensor) -> Tensor:
        places, is_known = lookup(self.recurring, ids)
        return self.rarity[places * is_known].float()

    def weights(self, ids: Tensor) -> Tensor:
        """Return `[batch, grams]`, in which the words and the letters each have unit length."""
        weights = self.rarity_of(ids) * (ids != 0)
        lengths = weights.new_zeros(len(ids), 2).scatter_add_(1, ids.long() % 2, weights**2)
        return weights / lengths.sqrt().clamp(min=1).gather(1, ids.long() % 2)

    def sketch(self, reading: Reading) -> Tensor:
        """Fold the grams into `[batch, SKETCH_SIZE]`: angles survive, and the wording doesn't."""
        ids, weights = reading.gram_ids.long(), self.weights(reading.gram_ids)
        signs = 1 - 2 * (ids >> 20 & 1)
        folded = weights.new_zeros(len(ids), SKETCH_SIZE)
        return folded.scatter_add_(1, (ids >> 1) % SKETCH_SIZE, signs * weights)

    def mentions(self, reading: Reading) -> Mentions:
        places, is_named = lookup(self.named, reading.gram_ids)
        shape = len(self.named), len(reading)

        def matrix(values: Tensor) -> sparse.csr_array:
            rows, columns = (is_named & (values != 0)).nonzero(as_tuple=True)
            at = places[rows, columns].cpu().numpy(), rows.cpu().numpy()
            return sparse.csr_array((values[rows, columns].float().cpu().numpy(), at), shape)

        zones = {name: matrix(reading.gram_zones <= last) for name, last in ZONES.items()}
        return Mentions(zones, matrix(self.weights(reading.gram_ids)))
