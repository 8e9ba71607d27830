import pytest
from support import write_rows

from mm_attr import InputError, Layout, load_catalogue
from mm_attr.catalogue.splits import validation_split

CLEAN = 'id,title,colour\n007,"Café, crème",None\n2,"Two\nlines",\n'
COLOUR = Layout(attributes=["colour"])


def load(tmp_path, content, layout=COLOUR):
    path = tmp_path / "products.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_catalogue(path, layout).to_list()


def test_cells_stay_text(tmp_path):
    first, second = load(tmp_path, CLEAN)
    assert (first["id"], first["text"], first["labels"]) == (
        "007",
        "Café, crème",
        {"colour": "None"},
    )
    assert second["labels"] == {"colour": None}


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        'id;title;colour\n007;Café, crème;None\n2;"Two\nlines";\n',
        'id\ttitle\tcolour\n007\tCafé, crème\tNone\n2\t"Two\nlines"\n',
        "Spring export\n\n" + CLEAN + ",,\n\n",
        CLEAN.replace("id,title,colour", " ID ,Title, Colour"),
    ],
    ids=["mark", "CRLF", "CR", "semicolons", "tabs", "title line", "header case"],
)
def test_a_file_as_people_save_it_equals_the_clean_one(tmp_path, content):
    assert load(tmp_path, content) == load(tmp_path, CLEAN)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_another_encoding_is_named_and_then_read(tmp_path, encoding):
    with pytest.raises(InputError, match="--encoding"):
        load(tmp_path, CLEAN.encode(encoding))
    layout = Layout(attributes=["colour"], encoding=encoding)
    assert load(tmp_path, CLEAN.encode(encoding), layout) == load(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("title,colour\n", "no products"),
        ("title,color\na,b\n", "no column 'colour'. Its columns are 'title', 'color'"),
        ("name,colour\na,b\n", "--title"),
        ("title,colour\na,b\nshirt, blue,\n", "line 3: 3 cells under 2 columns"),
        ('title,colour\n"a,b\nc,d\n', "line 2.*quotation mark"),
        ("title,colour,colour\na,b,c\n", "2 columns called 'colour'"),
    ],
)
def test_a_faulty_file_gets_its_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, content)


def test_photo_patterns_roots_and_further_blanks(tmp_path):
    layout = Layout(attributes=["colour"], image="{id}.jpg", image_root="/photos", blanks=["None"])
    first, _ = load(tmp_path, CLEAN, layout)
    assert (first["image"], first["labels"]) == ("/photos/007.jpg", {"colour": None})


@pytest.mark.parametrize("group_by", [None, "code"])
def test_validation_shares_no_product_with_training(tmp_path, group_by):
    # A product's three rows are tied by a title and then by a photo. All share the description.
    rows = [
        [code, f"shirt {code} {title}", f"{code}{photo}.jpg", "Machine wash", "Red"]
        for code in range(100)
        for title, photo in ("aa", "ab", "bb")
    ]
    header = ["code", "title", "image", "description", "colour"]
    layout = Layout(attributes=["colour"], id="code", group_by=group_by)
    splits = validation_split(
        load_catalogue(write_rows(tmp_path / "p.csv", [header, *rows]), layout)
    )
    assert len(splits["validation"]) == 30
    assert not set(splits["train"]["id"]) & set(splits["validation"]["id"])


def test_without_attributes_the_likely_columns_are_suggested(tmp_path):
    header = ["id", "title", "Web category", "colour", "year", "Status", "notes", "sale"]
    rows = [
        [
            n,
            f"Hat {n % 2}",
            "Wear > Hats",
            "Red" * (n % 2) or "Tan",
            n % 2,
            "ab"[n % 2],
            f"n{n}",
            bool(n % 2),
        ]
        for n in range(8)
    ]
    with pytest.raises(InputError, match=r"likely: --path 'Web category' --attributes colour$"):
        load_catalogue(write_rows(tmp_path / "in.csv", [header, *rows]), Layout())
