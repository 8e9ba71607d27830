import pytest

from mm_attr.catalogue.languages import language_of


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("Eau de parfum La Nuit", "en"),
        ("Gorro de lana para el invierno, con forro y borla", "es"),
        ("Gorro de lã para o inverno, com forro e uma borla", "pt-BR"),
        ("Mütze aus Wolle für den Winter, mit Futter und Bommel", "de"),
        ("Bonnet en laine pour les jours froids, avec doublure et pompon", "fr"),
        ("冬のためのウールの帽子です", "ja"),
        ("冬季羊毛帽子", "zh-CN"),
        ("", "en"),
    ],
)
def test_the_language_of_a_text(text, language):
    assert language_of([text]) == language
