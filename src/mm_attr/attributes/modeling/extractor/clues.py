"""What can be said of a span without understanding it.

A span is `[text, first word, length - 1]`. A clue is a hash of something about it, such as the word
before it, and the lexicon counts how often labelled values had that clue.
"""

import torch
from torch import Tensor
from torch.nn import functional

from mm_attr.attributes.modeling.extractor import words as w

OPENING, CLOSING, INSIDE, WHOLE = slice(0, 4), slice(4, 7), slice(7, 8), slice(8, 10)
CLUES = WHOLE.stop
HINTS = 9
MIXER = 6364136223846793005  # odd, so that multiplying by it loses nothing
NEAR_START = 4


def shifted(column: Tensor, by: int) -> Tensor:
    """Give each word the entry of the word `by` places later, or zero."""
    return functional.pad(column, (-by, by)) if abs(by) < column.shape[1] else column * 0


def over_spans(column: Tensor, longest: int) -> Tensor:
    """Turn `[texts, words, ...]` into `[texts, words, longest, ...]`: each span's last word's."""
    ends = (0, 0) * (column.dim() - 2) + (0, longest - 1)
    return functional.pad(column, ends).unfold(1, longest, 1).movedim(-1, 2)


def span_means(column: Tensor, longest: int) -> Tensor:
    sums = column.cumsum(1)
    lengths = torch.arange(1, longest + 1, device=column.device)[:, None]
    return (over_spans(sums, longest) - (sums - column)[:, :, None]) / lengths


def possible_spans(words: Tensor, longest: int) -> Tensor:
    """A span stays inside the text, and inside one of the catalogue's columns."""
    is_word = (words[..., w.KEY] != 0) & (words[..., w.SHAPE] != w.BAR)
    return (~over_spans(is_word, longest)).cumsum(2) == 0


def span_keys(column: Tensor, longest: int) -> Tensor:
    """Hash the entries of each span's words, in order."""
    powers = torch.full([longest], MIXER, device=column.device).cumprod(0)
    return (over_spans(column, longest) * powers).cumsum(2)


def clue_keys(words: Tensor, longest: int) -> tuple[Tensor, Tensor]:
    """Return the clues of the words, `[texts, words, clues]`, and those of the whole spans."""
    kind, shape, glued = words[..., w.KIND], words[..., w.SHAPE], words[..., w.GLUED]
    form, numbers = 2 * shape + glued, torch.arange(words.shape[1], device=words.device)
    since_bar = numbers - ((numbers + 1) * (shape == w.BAR)).cummax(1).values
    place = since_bar.clamp(0, NEAR_START) + (NEAR_START + 1) * words[..., w.FIELD].clamp(max=2)
    opening = [kind, shifted(kind, -1), 2 * w.SHAPES * shifted(shape, -1) + form, place]
    closing = [kind, shifted(kind, 1), w.SHAPES * shifted(form, 1) + shape]
    whole = [span_keys(words[..., w.KEY], longest), span_keys(shape, longest)]
    salts = torch.arange(CLUES, device=words.device)
    return (
        torch.stack([*opening, *closing, kind], -1) * MIXER + salts[: WHOLE.start],
        torch.stack(whole, -1) * MIXER + salts[WHOLE],
    )


def span_hints(words: Tensor, longest: int) -> Tensor:
    """Return `[texts, words, longest, HINTS]`, which tell a tidy span of any attribute."""
    shape, glued = words[..., w.SHAPE], words[..., w.GLUED].bool()
    is_mark = shape >= w.JOINER
    is_edge = (shape == w.PADDING) | (shape == w.STOP) | (shape == w.BRACKET) | (shape == w.BAR)
    is_inner = glued & ~is_edge & (shape != w.UNCASED) & shifted(~is_edge, -1)
    opening = [is_mark, is_inner, ~shifted(~is_edge, -1)]
    closing = [is_mark, shifted(is_inner, 1), ~shifted(~is_edge, 1)]
    lengths = torch.arange(longest, device=words.device).expand(*shape.shape, -1)
    return torch.stack(
        [
            *(each[..., None].expand_as(lengths) for each in opening),
            *(over_spans(each, longest) for each in closing),
            over_spans(is_edge, longest).cumsum(2) > 0,
            lengths.log1p(),
            lengths / 4,
        ],
        dim=-1,
    )


def named_hints(words: Tensor, longest: int, name_keys: Tensor, measures: Tensor) -> Tensor:
    """Return `[texts, words, longest, attributes, 2]`, from the attributes' names.

    The first says that a span follows `Name:`. The second says that it is a number in a unit that
    the name speaks of.
    """
    keys, shape = words[..., w.KEY], words[..., w.SHAPE]
    is_after = (shifted(keys, -2)[..., None] == name_keys) & (shifted(keys, -1) == w.word_key(":"))[
        ..., None
    ]
    fits = ((words[..., w.MEASURE, None] & measures) != 0).float()
    # The unit comes next, or after one more word, as in "12 fl oz" and "12-ounce".
    by_length = torch.tensor([0, 1, 0.7, *[0] * longest][:longest], device=words.device)
    is_measure = over_spans(fits, longest) * ((shape == w.NUMBER)[..., None] * by_length)[..., None]
    return torch.stack([is_after[:, :, None].expand_as(is_measure), is_measure], dim=-1)


def covered_words(spans: Tensor) -> Tensor:
    """Sum `[texts, words, longest, attributes]` over the spans that hold each word."""
    reaching = spans.flip(2).cumsum(2).flip(2)
    words = spans.shape[1]
    return sum(  # type: ignore[return-value]
        functional.pad(reaching[:, :, offset], (0, 0, offset, 0))[:, :words]
        for offset in range(spans.shape[2])
    )
