"""Reading the values' names, so that a product can be matched with one that no label has."""

import re
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mm_attr.attributes.modeling.matcher.member import Matcher
from mm_attr.attributes.modeling.matcher.names import PARTS, USUAL_PARTS, Names
from mm_attr.attributes.modeling.matcher.reading import Reading
from mm_attr.attributes.modeling.matcher.scorer import SIGNALS
from mm_attr.attributes.modeling.matcher.wording import Mentions, Wording, lookup
from mm_attr.attributes.training.matcher.fitting import batches
from mm_attr.attributes.training.matcher.pretrained import Pretrained
from mm_attr.attributes.training.matcher.weights import starting_weights
from mm_attr.catalogue.value_lists import ValueList, ValueLists
from mm_attr.encoders.cache import cached_text_vectors
from mm_attr.encoders.grams import gram_ids, words_in
from mm_attr.encoders.interface import TextEncoder
from mm_attr.schema.chain import Attribute
from mm_attr.schema.values import split_path, value_key

CAPTIONS = ("a product photo of {value}", "{attribute}: {value}")
MAX_CAPTIONS = 300  # for an attribute; a caption costs half of what a photo does
UNINFORMATIVE = re.compile(r"\(.*\)|[_\W]+")
# A shop states what is special, so no text or photo points at these, and most products have them.
PLAIN = {"solid", "plain", "regular", "standard", "normal", "classic", "casual", "none", "no"}
CATCH_ALL = {"other", "others", "unknown", "undefined", "miscellaneous", "misc"}
ANCESTORS_SHARE = 0.8
SURVEYED_PRODUCTS = 512
POPULARITY_ROUNDS, POPULARITY_FLOOR = 2, 1e-2


def read_names(
    matcher: Matcher, pretrained: Pretrained, lists: ValueLists, catalogue: Reading
) -> None:
    """Give each attribute all that comes from its values' names and the unlabelled catalogue."""
    called = [
        _called(s.attribute, lists.get(s.attribute.name, ValueList())) for s in matcher.scorers
    ]
    grams = [[_grams(name) for names, _ in values for name in names] for values in called]
    every = np.unique(np.concatenate([[0], *(ids for each in grams for ids in each)]))
    matcher.wording.fit(catalogue)
    matcher.wording.keep(named=torch.from_numpy(every).int())
    sample = catalogue[:: 1 + len(catalogue) // SURVEYED_PRODUCTS]
    parts = [
        (sample[rows], matcher.wording.mentions(sample[rows]))
        for rows in batches(torch.arange(len(sample)))
    ]

    for scorer, values, ids in zip(matcher.scorers, called, grams, strict=True):
        names, count = scorer.names, len(values)
        names.keep(owners=torch.tensor([i for i, (own, _) in enumerate(values) for _ in own]))
        names.keep(lengths=torch.tensor([max(1, len(own[0].split())) for own, _ in values]).log())
        names.keep(
            plainness=torch.tensor([_plainness(own[0], scorer.attribute) for own, _ in values])
        )
        _keep_grams(names, ids, matcher.wording)
        texts = [
            f"{name}, {meaning}" if meaning else name for own, meaning in values for name in own
        ]
        _keep_sentences(names, texts, pretrained.text)
        names.keep(
            captions=torch.zeros(1, 1).half(), caption_of=torch.zeros(count, dtype=torch.long)
        )
        if isinstance(pretrained.captions, Matcher):
            _reuse_captions(names, pretrained.captions)
        elif pretrained.captions:
            chosen = torch.arange(count)
            if count > MAX_CAPTIONS and pretrained.text:  # the text draws up a shortlist
                likeliest = _survey(names, parts).topk(MAX_CAPTIONS).indices
                chosen = torch.cat([scorer.seen, likeliest]).unique()
            first = torch.searchsorted(names.owners, chosen).tolist()
            _keep_captions(names, [texts[i] for i in first], chosen, pretrained.captions)
        _survey(names, parts)


def _called(attribute: Attribute, listed: ValueList) -> list[tuple[list[str], str]]:
    """Each value's names as a shopper would write them, and its description."""
    spelt = {value_key(value, attribute.is_path): value for value in listed.meanings}
    found = []
    for value in attribute.values:
        key = (
            value
            if value in listed.meanings
            else spelt.get(value_key(value, attribute.is_path), "")
        )
        own = split_path(value)[-1] if attribute.is_path else value.replace("_", " ") or "none"
        found.append((listed.names.get(key) or [own], listed.meanings.get(key, "")))
    return found


def _plainness(name: str, attribute: Attribute) -> float:
    """In a set, "solid" would crowd out the colour that goes with it."""
    first = "".join(words_in(name)[:1])
    return float(first in PLAIN and not attribute.is_set) - float(first in CATCH_ALL)


def _grams(name: str) -> np.ndarray:
    return np.unique(gram_ids(words_in(name), with_pairs=False))


def _keep_grams(names: Names, grams: Sequence[np.ndarray], wording: Wording) -> None:
    ids = torch.from_numpy(np.concatenate(grams)).int()
    rows = torch.arange(len(grams)).repeat_interleave(torch.tensor(list(map(len, grams))))
    rows += len(grams) * (ids % 2)
    rarity = wording.rarity_of(ids)
    lengths = torch.zeros(2 * len(grams)).index_add_(0, rows, rarity**2).sqrt()
    names.keep(gram_places=torch.stack([rows, lookup(wording.named, ids)[0]]).int())
    names.keep(gram_weights=rarity / lengths[rows])


def _keep_sentences(names: Names, texts: Sequence[str], encoder: TextEncoder | None) -> None:
    vectors = torch.zeros(len(names.lengths), 1)
    if encoder:
        each = cached_text_vectors(encoder, texts)
        vectors = torch.zeros(len(vectors), each.shape[1]).index_add_(0, names.owners, each)
        vectors = functional.normalize(vectors)
        vectors = functional.normalize(vectors + ANCESTORS_SHARE * names.along_path(vectors.T).T)
    names.keep(sentences=vectors.half())


def _keep_captions(names: Names, values: Sequence[str], chosen: Tensor, tower: TextEncoder) -> None:
    """The values that are not `chosen` score as the mean of those that are."""
    attribute = UNINFORMATIVE.sub(" ", names.attribute.name).strip()
    texts = [c.format(attribute=attribute, value=value) for value in values for c in CAPTIONS]
    vectors = cached_text_vectors(tower, texts).unflatten(0, (len(chosen), -1))
    vectors = functional.normalize(vectors.sum(dim=1))
    names.keep(captions=torch.cat([vectors.mean(dim=0, keepdim=True), vectors]).half())
    names.caption_of[chosen] = torch.arange(len(chosen)) + 1


def _reuse_captions(names: Names, earlier: Matcher) -> None:
    """A saved model cannot read captions, so a value that is new to it scores as the mean."""
    old = earlier.scorers[earlier.schema.names.index(names.attribute.name)].names
    places = dict(zip(old.attribute.values, old.caption_of.tolist(), strict=True))
    caption_of = torch.tensor([places.get(value, 0) for value in names.attribute.values])
    names.keep(captions=old.captions, caption_of=caption_of)


def _survey(names: Names, parts: Sequence[tuple[Reading, Mentions]]) -> Tensor:
    """Note how the catalogue scores on the names, and return each value's share of it.

    A shop sells few kinds of things, so its other products tell which branches are likely.
    """
    weights = dict(zip(SIGNALS, starting_weights(names.attribute.is_path, 0), strict=True))
    sums = torch.zeros(1 + len(PARTS), len(names.lengths))
    names.keep(usual_photo=sums[0], usual_text=sums[1:], popularity=sums[0])
    totals = []
    for part in parts:
        signals = names(*part)
        sums += torch.stack([signals[name].sum(dim=0) for name in ("photo", *PARTS)])
        totals.append(sum((weights[name] * x for name, x in signals.items()), torch.zeros(())))
    has = torch.cat([torch.stack([r.has_photo, *[r.has_text] * len(PARTS)], 1) for r, _ in parts])
    usual = sums / has.sum(dim=0).clamp(min=1)[:, None]
    names.keep(usual_photo=usual[0], usual_text=usual[1:])
    scales = torch.stack([weights[name] for name in ("usual photo", *USUAL_PARTS)])
    scores = torch.cat(totals) + (has * scales) @ usual
    for _ in range(POPULARITY_ROUNDS):
        shares = (scores + weights["popularity"] * names.popularity).softmax(dim=1).mean(dim=0)
        names.keep(popularity=names.branch_share(shares, POPULARITY_FLOOR))
    return shares
