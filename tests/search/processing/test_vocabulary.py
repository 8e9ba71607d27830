from mm_attr.search.processing.vocabulary import (
    content_words,
    read_glossary,
    without_boilerplate,
    words_and_pairs,
)


def terms_of(vocabulary, text):
    return [vocabulary.terms[index] for index in vocabulary.ids(text)]


def test_a_glossary_matches_its_longest_terms_in_any_spelling():
    text = (
        "A Little Black Dress, black, with a V neck and zips. Sizes S, M, L: http://x.example/red"
    )
    assert terms_of(read_glossary(), text) == ["little black dress", "black", "v-neck", "zip"]


def test_parts_of_speech_keep_content_words():
    texts = ["This dress by Gucci is gently flared and has 2 pockets.", "Navy Cotton Shirt"]
    expected = {"dress", "gently", "flared", "pockets", "navy", "cotton", "shirt"}
    assert set(content_words(texts).terms) == expected


def test_stock_sentences_are_removed():
    texts = [f"Dress number {n}. Call us if you have questions." for n in range(30)]
    assert without_boilerplate(texts)[3] == "Dress number 3."


def test_japanese_needs_no_spaces():
    grams = words_and_pairs(["赤いワンピース", "青いシャツ"])
    assert {"ワ", "ン", "ピ", "靴"} - grams.known_words("ワンピ 靴") == {"靴"}
