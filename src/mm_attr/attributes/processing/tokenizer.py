"""A SentencePiece tokenizer trained on the catalogue's own text."""

import io
import json
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import sentencepiece
from tokenizers import Tokenizer
from transformers.tokenization_utils_sentencepiece import SentencePieceBackend

from mm_attr.encoders.ngrams import MAX_TEXT_CHARACTERS, NgramVocabulary

PAD_ID, UNK_ID = 0, 1
WORD = re.compile(r"[^\W\d]{3,}")


class AttributeTokenizer(SentencePieceBackend):
    """Splits text into pieces, after NFKC and case folding.

    It also holds any n-gram vocabulary, and the tokenizer of any pretrained sentence encoder.
    """

    vocab_files_names: ClassVar = {
        "vocab_file": "spiece.model",
        "ngram_file": "ngrams.json",
        "sentence_file": "sentence_pieces.json",
    }
    model_input_names: ClassVar = ["input_ids", "attention_mask"]

    def __init__(
        self,
        vocab_file: str,
        ngram_file: str | None = None,
        sentence_file: str | None = None,
        **kwargs: Any,
    ) -> None:
        self.sentences = Tokenizer.from_file(sentence_file) if sentence_file else None
        self.ngrams = NgramVocabulary(
            json.loads(Path(ngram_file).read_bytes()) if ngram_file else {}
        )
        defaults = {
            "pad_token": "<pad>",
            "unk_token": "<unk>",
            "split_special_tokens": True,  # a title may contain "<pad>"
            "special_tokens_pattern": "none",
        }
        super().__init__(vocab_file=vocab_file, **defaults | kwargs)

    @classmethod
    def train(cls, texts: Sequence[str], *, pieces: int, max_length: int) -> AttributeTokenizer:
        """Learn about `pieces` pieces, the same ones every time."""
        texts = [text[:MAX_TEXT_CHARACTERS] for text in texts if text.strip()]
        model = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter([*texts, "title"]),  # a photo-only catalogue has no text
            model_writer=model,
            # Every character needs a piece, and Japanese has thousands.
            vocab_size=max(pieces, 2 * len(set("".join(texts))) + 100),
            model_type="bpe",  # keeps brand names whole, where unigram shreds them
            hard_vocab_limit=False,
            character_coverage=0.9995,
            normalization_rule_name="nmt_nfkc_cf",
            max_sentence_length=4 * MAX_TEXT_CHARACTERS,
            pad_id=PAD_ID,
            unk_id=UNK_ID,
            bos_id=-1,
            eos_id=-1,
            num_threads=1,  # so that every process, and a resumed run, learns the same pieces
            minloglevel=2,
        )
        with tempfile.TemporaryDirectory() as folder:
            vocab_file = Path(folder, cls.vocab_files_names["vocab_file"])
            vocab_file.write_bytes(model.getvalue())
            return cls(str(vocab_file), model_max_length=max_length)

    def novelty(self, text: str) -> float:
        """The share of words that have no piece of their own, as the catalogue's usual ones do."""
        words = WORD.findall(text[:MAX_TEXT_CHARACTERS])
        return sum(len(self.sp_model.encode(word)) > 1 for word in words) / (len(words) + 1)

    def piece_ends(self, text: str) -> list[int]:
        """Where each piece ends in the text as it was typed."""
        encoded = self.sp_model.encode(text[:MAX_TEXT_CHARACTERS], out_type="offset_mapping")
        return [end for _, end in encoded["offsets"]]

    def save_vocabulary(
        self, save_directory: str, filename_prefix: str | None = None
    ) -> tuple[str, ...]:
        prefix = f"{filename_prefix}-" if filename_prefix else ""
        pieces, ngrams, sentences = (
            Path(save_directory, prefix + n) for n in self.vocab_files_names.values()
        )
        # From memory: the file that was loaded may since have been replaced by another model's.
        pieces.write_bytes(self.sp_model.serialized_model_proto())
        ngrams.write_text(json.dumps(self.ngrams.weights, ensure_ascii=False), encoding="utf-8")
        if not self.sentences:
            sentences.unlink(missing_ok=True)
            return str(pieces), str(ngrams)
        self.sentences.save(str(sentences), pretty=False)
        return str(pieces), str(ngrams), str(sentences)
