import pickle

import numpy as np
import pytest
import torch
from PIL import Image
from support import SCHEMA

from mm_attr import AttributeProcessor, AttributeTokenizer, InputError
from mm_attr.encoders.ngrams import NgramVocabulary

TITLES = ["Slim navy shirt", "シャツ ABC 123", "red <pad> boot"]


@pytest.fixture(scope="module")
def processor():
    tokenizer = AttributeTokenizer.train(TITLES, pieces=100, max_length=40)
    tokenizer.ngrams = NgramVocabulary.train(TITLES, 500)
    return AttributeProcessor(tokenizer, SCHEMA.to_dict(), (48, 32))


def encoded(processor, text):
    return {name: tensor.tolist() for name, tensor in processor(text=text).items()}


def test_width_and_case_make_no_difference(processor):
    assert encoded(processor, "ｼｬﾂ　ＡＢＣ　１２３") == encoded(processor, "シャツ abc 123")
    assert encoded(processor, "シャツ abc") != encoded(processor, "シャツ 123")


def test_the_processor_and_the_tokenizer_give_the_same_pieces(processor):
    texts = [*TITLES, "shirt " * 100]
    expected = processor.tokenizer(texts, padding=True, truncation=True)
    batch = encoded(processor, texts)
    assert batch["input_ids"] == expected["input_ids"]
    assert batch["attention_mask"] == expected["attention_mask"]


def test_a_literal_pad_is_text(processor):
    assert processor(text="red <pad> boot")["attention_mask"].all()


def test_the_processor_survives_saving_and_worker_processes(processor, tmp_path):
    processor.save_pretrained(tmp_path)
    for copy in (
        AttributeProcessor.from_pretrained(tmp_path),
        pickle.loads(pickle.dumps(processor)),
    ):
        assert encoded(copy, TITLES) == encoded(processor, TITLES)
        assert (copy.schema, copy.image_size) == (SCHEMA, [48, 32])


def test_any_product_may_lack_either_input(processor):
    batch = processor(text=["boot", None], images=[None, Image.new("RGB", (9, 9))])
    assert batch["attention_mask"].any(dim=1).tolist() == [True, False]
    assert batch["image_mask"].tolist() == [False, True]


def test_uneven_batches_are_refused(processor):
    with pytest.raises(InputError, match="one entry per product"):
        processor(text=["a", "b"], images=[None])


@pytest.mark.parametrize(
    "options",
    [
        {"padding": True, "truncation": True},
        {"padding": "longest", "truncation": False},
        {"padding": "max_length", "truncation": True},
        {"padding": "max_length", "truncation": True, "max_length": 3},
    ],
)
def test_padding_and_truncation_mean_what_they_do_for_a_tokenizer(processor, options):
    texts = [*TITLES, "shirt " * (1 if options["padding"] == "max_length" else 100)]
    batch, expected = processor(text=texts, **options), processor.tokenizer(texts, **options)
    assert batch["input_ids"].tolist() == expected["input_ids"]
    assert batch["attention_mask"].tolist() == expected["attention_mask"]


def test_arrays_and_tensors_give_what_a_pil_image_does(processor):
    array = np.random.default_rng(0).integers(256, size=(30, 20, 3), dtype=np.uint8)
    expected = processor(images=Image.fromarray(array))["pixel_values"]
    tensor = torch.from_numpy(array).permute(2, 0, 1)
    for photo in (array, array / 255, [array], array[None], tensor, tensor / 255, tensor[None]):
        assert torch.equal(processor(images=photo)["pixel_values"], expected)
    assert isinstance(processor(images=array, return_tensors="np")["pixel_values"], np.ndarray)
    with pytest.raises(InputError, match=r"0\.\.255"):
        processor(images=tensor / 127.5 - 1)
