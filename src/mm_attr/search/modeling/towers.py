"""Training a photo tower and a text tower to agree, over fixed features."""

import math
from dataclasses import dataclass

import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_linear_bn_eval
from tqdm.auto import tqdm

from mm_attr.encoders.hardware import has_native_bf16
from mm_attr.search.modeling.method import project

HIDDEN, SIZE = 768, 256
DROPOUT, WORD_DROPOUT = 0.2, 0.1
MIN_STEPS, MAX_EPOCHS, LEARNING_RATE, WEIGHT_DECAY = 300, 36, 3e-3, 0.1
MASKS = 4096
FEW_PAIRS = 15_000


@dataclass(frozen=True)
class Plan:
    """One pair of towers trains at each temperature. `blend` mixes neighbouring products."""

    temperatures: tuple[float, ...]
    batch_size: int
    epochs: int
    blend: float
    cca_shares: tuple[float, ...]

    @classmethod
    def of(cls, pairs: int) -> Plan:
        if pairs < FEW_PAIRS:  # towers would memorise them, and CCA is as good
            return cls((0.14, 0.14), 256, 12, 0.5, (0.5, 1.0, 2.0))
        return cls((0.08, 0.07, 0.06), 512, 16, 0.0, (0.15, 0.3, 0.5))


def contrastive_loss(texts: Tensor, photos: Tensor, text_ids: Tensor, temperature: float) -> Tensor:
    """InfoNCE in both directions. Products that share a text are not each other's negatives."""
    logits = (functional.normalize(texts) @ functional.normalize(photos).T).float() / temperature
    rows = torch.arange(len(logits))
    twins = (text_ids[:, None] == text_ids) & (rows[:, None] != rows)
    logits = logits.masked_fill(twins, -torch.inf)
    return (functional.cross_entropy(logits, rows) + functional.cross_entropy(logits.T, rows)) / 2


def train_towers(
    grams: sparse.csr_array, photos: Tensor, text_ids: Tensor, temperature: float
) -> dict[str, Tensor]:
    """Return the weights that `photo_tower` reads, and the text tower's table of `words`."""
    rows, width = photos.shape
    plan = Plan.of(rows)
    hidden, norm, output = nn.Linear(width, HIDDEN), nn.BatchNorm1d(HIDDEN), nn.Linear(HIDDEN, SIZE)
    tower = nn.Sequential(hidden, norm, nn.GELU(), nn.Dropout(DROPOUT), output)
    words = nn.Parameter(0.05 * torch.randn(grams.shape[1], SIZE))
    per_epoch = math.ceil(rows / plan.batch_size)
    epochs = max(plan.epochs, min(MAX_EPOCHS, MIN_STEPS // per_epoch))
    batches = [b for _ in range(epochs) for b in torch.randperm(rows).tensor_split(per_epoch)]
    optimiser = torch.optim.AdamW(
        [words, *tower.parameters()], weight_decay=WEIGHT_DECAY, fused=True
    )
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser,
        LEARNING_RATE,
        len(batches),
        pct_start=0.1,
        anneal_strategy="linear",
        cycle_momentum=False,
    )
    # Drawing a dropout mask for every row would cost as much as the layer that it feeds.
    masks = (torch.rand(MASKS, width) > DROPOUT).to(photos.dtype) / (1 - DROPOUT)
    uses_bf16 = has_native_bf16()
    for batch in tqdm(batches, desc="Training towers", leave=False):
        features = photos[batch].to(torch.bfloat16 if uses_bf16 else torch.float32)
        texts = project(grams[batch.numpy()], words, WORD_DROPOUT)
        if plan.blend:
            share = plan.blend * torch.rand(len(batch), 1)
            features = features.lerp(features.roll(1, 0), share.to(features.dtype))
            texts = texts.lerp(texts.roll(1, 0), share)
        with torch.autocast("cpu", torch.bfloat16, enabled=uses_bf16):
            embedded = tower(features * masks[torch.randint(MASKS, batch.shape)])
            loss = contrastive_loss(texts, embedded, text_ids[batch], temperature)
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
    hidden = fuse_linear_bn_eval(hidden.eval(), norm.eval())
    layers = nn.ModuleDict({"hidden": hidden, "output": output})
    return {"words": words.detach(), **layers.state_dict()}


def photo_tower(features: Tensor, weights: dict[str, Tensor]) -> Tensor:
    hidden = functional.linear(features, weights["hidden.weight"], weights["hidden.bias"])
    return functional.linear(
        functional.gelu(hidden), weights["output.weight"], weights["output.bias"]
    )
