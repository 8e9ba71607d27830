import json
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st
from patched import patch, seeded, unicode_encodings

from mm_attr import InputError
from mm_attr.catalogue.formats.base import MAX_CELL_CHARACTERS, MAX_NESTING, MAX_RECORD_CHARACTERS

# Each value's spelling, and the cell that it is.
VALUES = {
    "null": "",
    '""': "",
    "19.90": "19.9",
    "2012.0": "2012",
    "1e400": "inf",
    "9007199254740993": "9007199254740993",
    "false": "False",
    r'"a\/b \"}, \u00E9\ud83d\ude00"': 'a/b "}, é😀',
    r'"cut \ud83d"': "cut \ufffd",
    r'{"title" : [1,"]\udc00"]}': '{"title": [1, "]\ufffd"]}',
}
NAMES = ["id", "title", "a", "b"]
SPACINGS = [("", ",", ":", ""), ("", ", ", ": ", ""), ("\r\n\t", ",\r\n\t", " : ", "\r\n")]
WRAPPINGS = [("", "\n", "\n"), ("\n", " \r\n\r\n", ""), ("[", ",", "]"), (" [\n", " ,\n", "\n]\n")]


@seeded
@given(st.data(), unicode_encodings, st.sampled_from(["a.json", "a.jsonl.gz"]), st.integers(1, 40))
def test_only_changed_values_differ(data, encoding, name, chunk):
    draw = data.draw
    key_lists = st.lists(st.sampled_from(NAMES), min_size=1, unique=True)
    records = [
        {"ü": "0"} | {key: draw(st.sampled_from(list(VALUES))) for key in keys}
        for keys in draw(st.lists(key_lists, min_size=1, max_size=4))
    ]
    header = list({key: None for record in records for key in record})
    rows, changes, before, after = [header], [], [], []
    for record in records:
        values = st.sampled_from(["Red", "青", 'a "b"\n'])
        change = draw(st.dictionaries(st.integers(1, len(header)), values))
        new = {
            [*header, "new"][i]: json.dumps(change[i], ensure_ascii=False) for i in sorted(change)
        }
        opening, comma, colon, closing = draw(st.sampled_from(SPACINGS))
        for sources, members in ((before, record), (after, record | new)):
            inside = comma.join(f'"{key}"{colon}{value}' for key, value in members.items())
            sources.append("{" + opening + inside + closing + "}")
        rows.append(["0", *(VALUES[record.get(key, "null")] for key in header[1:])])
        changes.append(change)
    (mark, codec, option), (start, between, end) = encoding, draw(st.sampled_from(WRAPPINGS))
    old, new = ((mark + start + between.join(s) + end).encode(codec) for s in (before, after))
    with mock.patch("mm_attr.catalogue.files.CHUNK_CHARACTERS", chunk):
        assert patch(name, old, changes, ["new"], option) == (rows, new)


@pytest.mark.parametrize(
    ("other", "value", "written"),
    [
        ("2016", "2012", "2012"),
        ("2016", "007", '"007"'),
        ('"2016"', "2012", '"2012"'),
        ("1.5", "2", "2.0"),
        ("true", "False", "false"),
        ('["a"]', "2012", '["2012"]'),
        ('["a"]', '["b", "c"]', '["b","c"]'),
        ('"é"', "ü", '"ü"'),
        (r'"\u00e9"', "ü", r'"\u00fc"'),
    ],
)
def test_a_new_value_has_its_columns_type_and_the_files_escapes(other, value, written):
    before = '{"a":null}\n{"a":' + other + "}"
    assert patch("a.jsonl", before, [{0: value}])[1] == before.replace("null", written)


def test_an_empty_object_a_repeated_key_and_a_value_outside_the_encoding():
    _, written = patch("a.json", b'[{}, {"a":"x","a":""}]', [{0: "青"}, {0: "é"}], (), "cp1252")
    assert written == b'[{"a": "\\u9752"}, {"a":"x","a":"\xe9"}]'


def nested(levels):
    return '{"a":' + "[" * (levels - 1) + "]" * (levels - 1) + "}"


def test_the_deepest_nesting_is_read():
    assert patch("a.json", nested(MAX_NESTING))[0][1][0].count("[") == MAX_NESTING - 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        pytest.param(content, message, id=message)
        for content, message in [
            ("[]", "is empty"),
            ('{"a":1}\n\n[1]\n', "line 3: this is not a JSON object"),
            ('{"a":1}\n{"a":2\n{"a":3}\n', "line 2.*delimiter"),
            ('{"a":1}\n{"a":"cut', "line 2.*Unterminated"),
            ('[{"a":1}\n{"a":2}]', "line 2: a comma"),
            ('[{"a":1}]\n[{"a":2}]', "line 2: text follows"),
            ('{"a":' + "9" * 5000 + "}", "digits"),
            (nested(MAX_NESTING + 1), "100 levels"),
            (nested(100_000), "levels deep"),
            ('{"a":"' + "x" * (MAX_CELL_CHARACTERS + 1) + '"}', "1,000,000 characters"),
            ('{"a":"' + "x" * MAX_RECORD_CHARACTERS, "20,000,000 characters"),
        ]
    ],
)
def test_a_faulty_file_gets_its_line_and_cause(content, message):
    with pytest.raises(InputError, match=message):
        patch("a.json", content)
