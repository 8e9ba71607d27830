"""Tiny random encoders, saved as the pretrained ones are, so that tests download nothing."""

import string

import torch
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers
from transformers import BertConfig, BertModel, PreTrainedTokenizerFast, SiglipConfig, SiglipModel

from mm_attr.workflows.demo import drawings

SMALL = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}


def save_tokenizer(folder, words):
    letters = [mark + c for c in string.ascii_lowercase + string.digits for mark in ("", "##")]
    pieces = dict.fromkeys(["[PAD]", "[UNK]", *letters, *" ".join(words).lower().split()])
    tokenizer = Tokenizer(models.WordPiece({p: i for i, p in enumerate(pieces)}, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    special = {"pad_token": "[PAD]", "unk_token": "[UNK]"}
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, **special).save_pretrained(folder)
    return len(pieces)


def demo_words():
    names = [name for _, names, _ in drawings.GARMENTS.values() for name in names]
    return [*names, *drawings.COLOURS, *drawings.PATTERNS, *drawings.STYLES, *drawings.FABRICS]


def save_sentence_encoder(folder, words=None):
    size = save_tokenizer(folder, words or demo_words())
    torch.manual_seed(0)
    model = BertModel(BertConfig(vocab_size=size, num_hidden_layers=1, **SMALL))
    with torch.no_grad():  # a text then means the sum of its words
        model.embeddings.position_embeddings.weight.zero_()
        model.embeddings.token_type_embeddings.weight.zero_()
    model.save_pretrained(folder)
    return str(folder)


def save_siglip(folder):
    size = save_tokenizer(folder, demo_words())
    torch.manual_seed(0)
    text = {"vocab_size": size, "max_position_embeddings": 16, "num_hidden_layers": 1}
    text |= {"bos_token_id": None, "eos_token_id": None}
    vision = {"image_size": 48, "patch_size": 8, "num_hidden_layers": 3}
    model = SiglipModel(SiglipConfig(text_config=SMALL | text, vision_config=SMALL | vision))
    model.save_pretrained(folder)
    return str(folder)
