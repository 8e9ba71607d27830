from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st
from patched import patch, seeded, unicode_encodings

from mm_attr import InputError
from mm_attr.catalogue.formats import open_table
from mm_attr.catalogue.formats.base import MAX_CELL_CHARACTERS, MAX_NESTING

GOOGLE = "http://base.google.com/ns/1.0"
# A feed's start, with a place for its namespace, its items' name, and its end.
FEEDS = [
    ('<rss version="2.0" {}><channel><title>Café</title>', "item", "</channel></rss>\n"),
    ('<!-- <entry> --><feed xmlns="http://www.w3.org/2005/Atom" {}>', "entry", "</feed>"),
    (
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" '
        'xmlns="http://purl.org/rss/1.0/" {}><channel><items/></channel>',
        "item",
        "</rdf:RDF>",
    ),
]
# An element T, the cell that it is, and the element once it holds a value V.
ELEMENTS = [
    ("<T/>", "", "<T>V</T>"),
    ('<T a="/>" />', "", '<T a="/>" >V</T>'),
    ("<T></T >", "", "<T>V</T >"),
    ("<T> </T>", "", "<T>V</T>"),
    ("<T><!-- é --></T>", "", "<T><!-- é -->V</T>"),
    ("<T>\n<![CDATA[]]>\n</T>", "", "<T>\n<![CDATA[V]]>\n</T>"),
    ("<T><![CDATA[<b>😀</b>]]></T>", "<b>😀</b>", "<T><![CDATA[V]]></T>"),
    ("<T>a&#x27;s &amp; <?x <y?>é</T>", "a's & é", "<T>V<?x <y?></T>"),
]


def feed(*items):
    body = "".join(f"<item>{item}</item>" for item in items)
    return f'<rss xmlns:g="{GOOGLE}"><channel>{body}</channel></rss>'


@seeded
@given(st.data(), st.sampled_from(FEEDS), unicode_encodings, st.integers(1, 300))
def test_only_changed_elements_differ(data, kind, encoding, chunk):
    draw, (start, item, end) = data.draw, kind
    prefix, indent = draw(st.sampled_from("gx")), draw(st.sampled_from(["", "\n  ", "\r\n\t"]))
    key_lists = st.lists(st.sampled_from(["color", "size", "title"]), unique=True)
    records = [
        {"id": ("<T>1</T>", "1", "")} | {key: draw(st.sampled_from(ELEMENTS)) for key in keys}
        for keys in draw(st.lists(key_lists, min_size=1, max_size=3))
    ]
    header = list({key: None for record in records for key in record})
    rows, changes = [header], []
    before = after = start.format(f'xmlns:{prefix}="{GOOGLE}"')
    for record in records:
        change = draw(st.dictionaries(st.integers(1, len(header)), st.sampled_from(["a&b", "青"])))
        old = {key: element[0] for key, element in record.items()}
        new = dict(old)
        for index, value in sorted(change.items()):
            key = [*header, "new"][index]
            filled = record[key][2] if key in record else "<T>V</T>"
            new[key] = filled.replace(
                "V", value if "CDATA" in filled else value.replace("&", "&amp;")
            )
        old, new = (
            "".join(
                indent + e.replace("<T", f"<{prefix}:{k}").replace("/T", f"/{prefix}:{k}")
                for k, e in each.items()
            )
            for each in (old, new)
        )
        before += f"\n<{item}>{old}\n</{item}>"
        after += f"\n<{item}>{new}\n</{item}>"
        rows.append([record[key][1] if key in record else "" for key in header])
        changes.append(change)
    mark, codec, option = encoding
    old, new = ((mark + each + end).encode(codec) for each in (before, after))
    with mock.patch("mm_attr.catalogue.files.CHUNK_CHARACTERS", chunk):
        assert patch("a.xml", old, changes, ["new"], option) == (rows, new)


def test_columns_go_by_local_name(tmp_path):
    content = feed(
        "<title>a</title><g:title/><g:image>1</g:image><g:image/><g:image>2</g:image>",
        "<title>b</title><g:title>c</g:title><g:image>3</g:image>"
        "<g:shipping><g:country>PT</g:country><g:title>Post</g:title></g:shipping>",
    )
    (tmp_path / "a.rss").write_text(content)
    table = open_table(tmp_path / "a.rss", [])
    assert (table.header, table.find("g:image")) == (["title", "image", "shipping"], 1)
    assert list(table.rows()) == [["a", '["1", "2"]', ""], ["c", "3", "PT Post"]]


@pytest.mark.parametrize(
    ("before", "value", "new"),
    [
        ("<title>a</title>", "Red", "<g:color>Red</g:color>"),
        ("<title>a</title><size>S</size>", "Red", "<color>Red</color>"),
        ("<title>a</title><link>b</link><g:id>1</g:id>", "Red", "<g:color>Red</g:color>"),
        ('<c:id xmlns:c="urn:c">1</c:id>', "Red", '<c:color xmlns:c="urn:c">Red</c:color>'),
        ('<id xmlns="urn:c">1</id>', "Red", '<color xmlns="urn:c">Red</color>'),
        ("<g:id><![CDATA[1]]></g:id>", "a&b", "<g:color><![CDATA[a&b]]></g:color>"),
        ("\n \n  <g:id>1</g:id> <!-- id -->", "<", "\n  <g:color>&lt;</g:color>"),
    ],
)
def test_a_new_element_is_like_its_neighbours(before, value, new):
    column = before.count("</")
    assert patch("a.xml", feed(before), [{column: value}], ["color"])[1] == feed(before + new)


def test_a_list_is_written_as_repeated_elements_where_the_feed_repeats_them():
    two = "<g:type>{}</g:type><g:type>{}</g:type>"
    before = feed(two.format("a", "b"), "<g:type/>", "")
    _, written = patch("a.xml", before, [{0: "c"}, {0: '["d", "e"]'}, {0: '["f"]'}])
    assert written == feed(two.format("c", ""), two.format("d", "e"), "<g:type>f</g:type>")


@pytest.mark.parametrize(
    ("declared", "title", "value"),
    [("ISO-8859-1", "é", "&#38738;"), ("Shift_JIS", "帽子", "青"), ("UTF-16", "é", "青")],
)
def test_the_encoding_is_the_declared_one(declared, title, value):
    text = f'<?xml version="1.0" encoding="{declared}"?>' + feed(f"<title>{title}</title><a>V</a>")
    rows, written = patch("a.xml", text.encode(declared), [{1: "青"}])
    assert (rows[1], written) == ([title, "V"], text.replace("V", value).encode(declared))


def test_a_value_cannot_end_its_cdata():
    _, written = patch("a.xml", feed("<a><![CDATA[]]></a>"), [{0: "]]><b>"}])
    assert patch("a.xml", written)[0] == [["a"], ["]]><b>"]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        pytest.param(content, message, id=message)
        for content, message in [
            ("", "is empty"),
            ("<html><p>Sign in</p></html>", "not a feed"),
            ('<!DOCTYPE rss [<!ENTITY e "x">]>' + feed("<a>&e;</a>"), "never expanded"),
            ('<!DOCTYPE rss [<!ENTITY e SYSTEM "a.xml">]>' + feed("<a>&e;</a>"), "entities"),
            ('<!DOCTYPE rss SYSTEM "a.dtd">' + feed("<a>&e;</a>"), "DOCTYPE"),
            (feed("\n<a>Tom & Jerry</a>"), "line 2: this is not valid XML"),
            (feed("<a>1</a>")[:-3], "unclosed token"),
            ('<?xml version="1.0" encoding="klingon"?><rss/>', "not an encoding"),
            (feed("<a>" * MAX_NESTING), "100 levels"),
            ("<rss " + " ".join(f'xmlns:n{n}="u"' for n in range(101)) + "/>", "namespaces"),
            (feed(f"<a>{'x' * (MAX_CELL_CHARACTERS + 1)}</a>"), "1,000,000 characters"),
        ]
    ],
)
def test_a_faulty_feed_gets_its_cause(content, message):
    with pytest.raises(InputError, match=message):
        patch("a.xml", content)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [("Product type", "a", "cannot name"), ('a b="c"', "a", "cannot name"), ("b", "\1", "control")],
)
def test_what_xml_cannot_hold_is_refused(name, value, message):
    with pytest.raises(InputError, match=message):
        patch("a.xml", feed("<a>1</a>"), [{1: value}], [name])
