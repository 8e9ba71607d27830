"""A frozen DINOv2 or SigLIP as a further source of features."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoModel, AutoTokenizer, PreTrainedConfig

from mm_attr.errors import InputError, first_line
from mm_attr.models.weights import weights_digest
from mm_attr.processes import has_native_bf16

DINO = "facebook/dinov2-small"
# The mean and the standard deviation of the pixels that each family trained on.
PIXEL_SCALES = {
    "siglip": ((0.5, 0.5, 0.5), (0.5, 0.5, 0.5)),
    "dinov2": ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
}
LONG_SIDE, TEXT_BATCH = 224, 32


class PretrainedTower(nn.Module):
    """A photo's features are the mean and the maximum of two layers, then the pooled vector."""

    def __init__(self, name: str | os.PathLike[str]) -> None:
        super().__init__()
        try:
            self.family = PreTrainedConfig.get_config_dict(name)[0].get("model_type")
            if self.family not in PIXEL_SCALES:
                raise ValueError("it is neither a SigLIP nor a DINOv2 model")
            # Rounded on every machine, so that a model has one fingerprint.
            self.model = AutoModel.from_pretrained(name, dtype=torch.bfloat16).eval()
            self.tokenizer = (
                AutoTokenizer.from_pretrained(name) if self.family == "siglip" else None
            )
        except (OSError, ValueError) as error:
            raise InputError(
                f"Cannot load {name}: {first_line(error)}. Check the name and the network, or "
                "train with --pretrained none."
            ) from error
        if not torch.cuda.is_available() and not has_native_bf16():
            self.model.float()

    @cached_property
    def vision(self) -> nn.Module:
        return getattr(self.model, "vision_model", self.model)

    def save(self, folder: Path) -> None:
        rounded = {name: weight.bfloat16() for name, weight in self.model.state_dict().items()}
        self.model.save_pretrained(folder, state_dict=rounded)
        if self.tokenizer:
            self.tokenizer.save_pretrained(folder)

    def image_size(self, catalogue_size: Sequence[int]) -> list[int]:
        """SigLIP takes one size. DINOv2 takes whole patches in the catalogue's proportions."""
        config = self.model.config
        if self.family == "siglip":
            return [config.vision_config.image_size] * 2
        scale = LONG_SIDE / max(catalogue_size) / config.patch_size
        return [round(side * scale) * config.patch_size for side in catalogue_size]

    def fingerprint(self) -> str:
        return weights_digest(self.model, self.family)

    def for_inference(self) -> "PretrainedTower":
        return self

    def forward(self, pixels: Tensor) -> Tensor:
        mean, std = pixels.new_tensor(PIXEL_SCALES[self.family or ""])[..., None, None]
        scaled = ((pixels - mean) / std).to(self.model.dtype)
        output = self.vision(pixel_values=scaled, output_hidden_states=True)
        middle = output.hidden_states[2 * (len(output.hidden_states) - 1) // 3]
        first_patch = int(self.family == "dinov2")
        layers = [layer[:, first_patch:].float() for layer in (middle, output.last_hidden_state)]
        pooled = [pool(layer, dim=1) for layer in layers for pool in (torch.mean, torch.amax)]
        return torch.cat([*pooled, output.pooler_output.float()], dim=1)

    @torch.no_grad()
    def embed_texts(self, texts: Sequence[str]) -> Tensor:
        """Return SigLIP's unit vectors. It degrades without lower case and its full padding."""
        assert self.tokenizer
        distinct, vectors = list(dict.fromkeys(texts)), []
        length = self.model.config.text_config.max_position_embeddings
        for start in range(0, len(distinct), TEXT_BATCH):
            lowered = [text.lower() for text in distinct[start : start + TEXT_BATCH]]
            ids = self.tokenizer(lowered, padding="max_length", max_length=length, truncation=True)
            pieces = torch.tensor(ids["input_ids"], device=self.model.device)
            vectors.append(self.model.text_model(pieces).pooler_output.float().cpu())
        row_of = {text: row for row, text in enumerate(distinct)}
        return functional.normalize(torch.cat(vectors))[[row_of[text] for text in texts]]

    def knows(self, word: str) -> bool:
        """A real word takes few pieces for its length, where a jumble of letters takes many."""
        if not self.tokenizer:
            return False
        pieces = self.tokenizer(word, add_special_tokens=False)["input_ids"]
        return 0 < len(pieces) <= (len(word) + 1) // 4 and self.tokenizer.unk_token_id not in pieces
