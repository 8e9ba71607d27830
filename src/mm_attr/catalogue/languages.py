"""Telling the language of a shop's text, before any translation has been fetched."""
# ruff: noqa: RUF001

import re
from collections import Counter
from collections.abc import Iterable

ENGLISH = "en"
MIN_KINDS, MIN_SCRIPT_SHARE = 3, 0.2  # one "eau de" or "la" does not make a shop French
# The codes are those of Shopify's translations.
SMALL_WORDS = {
    ENGLISH: "the and with for of is your this that from are our you it in to",
    "bg-BG": "и на за от с се е да са този които",
    "cs": "pro se je na ze jsou nebo který které při také velmi",
    "da": "og med til af er som det på ikke har fra meget",
    "de": "und mit für der die das ist aus ein eine den von im zu",
    "es": "de la el y con para los las del en que una es por su",
    "fi": "ja on että sekä tai myös joka kanssa ovat voit sopii",
    "fr": "de la le et avec pour les des du en une est un au vous",
    "hr-HR": "za je od na se koji ili sa su koja kao te",
    "hu": "és az egy hogy nem vagy ez meg mint csak amely",
    "id-ID": "dan yang dengan untuk dari ini tidak atau pada bisa",
    "it": "di la il e con per le del della che una è un da",
    "lt-LT": "ir su yra iš kad arba bei skirtas tinka dėl",
    "nb": "og med til av er som det på ikke har fra mye",
    "nl": "de het en met voor van een je zijn deze op dit",
    "pl": "z na się dla jest nie oraz ze które że lub w",
    "pt-BR": "de da e com para os em que uma um é não seu sua dos",
    "ro-RO": "de și cu pentru din în este la care sau pe",
    "ru": "и на для из с в не что это по или как",
    "sk-SK": "pre sa je na zo sú alebo ktorý ktoré pri aj veľmi",
    "sl-SI": "za je iz na se ki ali tudi kot lahko zelo pri",
    "sv": "och med för av är som det på inte har från att till",
    "tr": "ve ile için bir bu olarak çok daha veya olan",
    "vi": "và với cho của là có được các những không",
}
# Japanese comes before Chinese, whose characters it also uses.
SCRIPTS = {
    "ja": "[\u3040-\u30ff]",
    "zh-CN": "[\u4e00-\u9fff]",
    "ko": "[\uac00-\ud7af]",
    "th": "[\u0e00-\u0e7f]",
    "el": "[\u0370-\u03ff]",
    "hi": "[\u0900-\u097f]",
}


def language_of(texts: Iterable[str]) -> str:
    """Go by the script, and then by the small words. Text that shows neither counts as English."""
    text = " ".join(texts).casefold()
    letters = sum(map(str.isalpha, text))
    for language, script in SCRIPTS.items():
        if len(re.findall(script, text)) > MIN_SCRIPT_SHARE * letters:
            return language
    counts = Counter(re.findall(r"\w+", text))
    scores = {ENGLISH: 0}
    for language, words in SMALL_WORDS.items():
        found = counts.keys() & words.split()
        if language == ENGLISH or len(found) >= MIN_KINDS:
            scores[language] = sum(counts[word] for word in found)
    return max(scores, key=scores.__getitem__)
