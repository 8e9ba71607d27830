import pickle

import pytest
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
