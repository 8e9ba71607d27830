"""Reviewing in a spreadsheet."""

import pytest
from reviews import MODEL, TITLES, fill_shop, reopen
from support import read_products, write_rows

from mm_attr import InputError


def type_in(folder, typed, save=lambda rows: rows, column="decision", **options):
    lines = read_products(review := folder / "filled.review.csv")
    for line in lines:
        line[column] = typed.get((line["title"], line["attribute"]), line[column])
    write_rows(review, save([list(lines[0]), *(list(x.values()) for x in lines)]), **options)
    return {(line["title"], line["attribute"]): line["value"] for line in lines}


SAVES = {
    "as it was": (lambda rows: rows, {}),
    "sorted": (lambda rows: [rows[0], *sorted(rows[1:], key=lambda row: row[2])], {}),
    "filtered": (lambda rows: [row for row in rows if row[-2]], {}),
    "columns moved": (lambda rows: [row[::-1] for row in rows], {}),
    "in German": (
        lambda rows: [[c.replace("0.", "0,").replace("false", "FALSCH") for c in r] for r in rows],
        {"delimiter": ";"},
    ),
}


@pytest.mark.parametrize(("save", "options"), SAVES.values(), ids=SAVES)
def test_typed_decisions_are_merged(tmp_path, save, options):
    fill_shop(tmp_path)
    typed = {"category": "ok", "type": "vest ", "colour": "new: Mauve", "pattern": "n/a"}
    guesses = type_in(tmp_path, {(TITLES[3], n): v for n, v in typed.items()}, save, **options)
    session = reopen(tmp_path)
    rows = [list(row.values())[1:] for row in read_products(session.merge()[0])]
    assert rows.pop(3) == [guesses[TITLES[3], "category"], "Vest", "Mauve", ""]
    assert not any(map(any, rows))
    assert session.counts() == {"left": 16, "decided": 4, "skipped": 0}


def test_an_unknown_value_is_held_back_through_a_new_fill_until_it_is_confirmed(tmp_path, caplog):
    fill_shop(tmp_path)
    type_in(tmp_path, {(TITLES[1], "type"): "Skrit", (TITLES[0], "colour"): "Red"})
    session = fill_shop(tmp_path)  # needs no --overwrite, as nothing typed is lost
    assert "Did you mean 'Skirt' or 'Shorts'? If it is a new one, type `new: Skrit`" in caplog.text
    assert list(session.decisions().values()) == ["Red"]
    assert "Skrit" in (tmp_path / "filled.review.csv").read_text()
    type_in(tmp_path, {(TITLES[1], "type"): "new: Skrit"})
    assert read_products(session.merge()[0])[1]["type"] == "Skrit"
    assert session.unplaced() == []


def test_a_line_is_taken_once_and_a_later_decision_stands(tmp_path):
    fill_shop(tmp_path)
    type_in(tmp_path, {(TITLES[0], "colour"): "Red"})
    session = reopen(tmp_path)
    session.decide(*next(iter(session.decisions())), "Mauve")
    assert list(reopen(tmp_path).decisions().values()) == ["Mauve"]


def test_an_edit_outside_the_decision_column_is_not_ignored(tmp_path, command, caplog):
    fill_shop(tmp_path)
    type_in(tmp_path, {(TITLES[0], "colour"): "Mauve"}, column="value")
    assert "0 decided" in command("merge", tmp_path / "filled.review.csv", "--model", MODEL)
    assert "Type a value under `decision`" in caplog.text
    type_in(tmp_path, {}, lambda rows: [[*row, "my note"] for row in rows])
    with pytest.raises(InputError, match="a column 'my note'"):
        fill_shop(tmp_path)
