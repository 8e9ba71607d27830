"""What anything that turns photos or texts into vectors offers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property

from torch import Tensor, nn


class PhotoEncoder(nn.Module, ABC):
    """Maps `[batch, 3, height, width]` pixels in 0..1 to `[batch, features]`."""

    cpu_batch: int | None = None  # by default it follows the photos' size

    @abstractmethod
    def fingerprint(self) -> str:
        """A digest of everything here that a photo's features depend on. It keys the cache."""

    def image_size(self, catalogue_size: Sequence[int]) -> list[int]:
        """The (height, width) that it takes, for a catalogue of photos of that size."""
        return list(catalogue_size)

    def for_inference(self) -> PhotoEncoder:
        """Return itself, or a quicker copy that cannot be trained."""
        return self


class TextEncoder(ABC):
    @abstractmethod
    def fingerprint(self) -> str:
        """A digest of everything here that a text's vector depends on."""

    @cached_property
    def cache_name(self) -> str:
        return self.fingerprint()  # the weights are frozen

    @abstractmethod
    def embed_texts(self, texts: Sequence[str]) -> Tensor:
        """Return a unit vector for each text, on the CPU."""

    @abstractmethod
    def knows(self, word: str) -> bool:
        """Say whether the word means anything to it."""
