"""A formula that reads a filled cell keeps its saved result, and Excel is told to work it out."""

import re
from collections.abc import Collection

from mm_attr.catalogue.formats.workbook import markup
from mm_attr.catalogue.formats.workbook.book import TRUE, Book, SheetEntry
from mm_attr.catalogue.formats.workbook.markup import Edit, Element
from mm_attr.catalogue.formats.workbook.package import Package
from mm_attr.catalogue.formats.workbook.ranges import Range, column_number

COLUMNS = re.compile(r"(?<![\w.])([A-Z]{1,3})(?=[\d:])\d*+(?::([A-Z]{1,3}))?", re.IGNORECASE)
WHOLE_ROWS_OR_TABLE = re.compile(r"\d:\d|\[")
# The children of <workbook> that come after <calcPr>.
FOLLOWERS = (
    *("oleSize", "customWorkbookViews", "pivotCaches", "smartTagPr", "smartTagTypes"),
    *("webPublishing", "fileRecoveryPr", "webPublishObjects", "extLst"),
)


def may_be_stale(
    package: Package, book: Book, filled: SheetEntry, columns: Collection[int], has_formulas: bool
) -> bool:
    """Errs towards yes, which costs only a recalculation."""
    own = package.find(filled.part, "c/f") if has_formulas else []
    others = [
        f for entry in book.sheets if entry != filled for f in package.find(entry.part, "c/f")
    ]
    names = package.find(book.part, "definedNames/definedName") if own or others else []
    names = [n for n in names if not n.attributes.get("name", "").startswith("_xlnm.")]  # built in
    reaches_here = re.compile(re.escape(filled.name.replace("'", "''")) + r"|\[", re.IGNORECASE)
    outside = (formula for formula in others + names if reaches_here.search("".join(formula.text)))
    return any(_may_read(formula, columns) for formula in (*own, *outside))


def _may_read(formula: Element, columns: Collection[int]) -> bool:
    text = "".join(formula.text).replace("$", "")
    # The other cells of a shared formula read further to the right.
    area = Range.parse(formula.attributes.get("ref", ""))
    shift = area.right - area.left if area else 0
    return bool(WHOLE_ROWS_OR_TABLE.search(text)) or any(
        column_number(left) <= column <= column_number(right or left) + shift
        for left, right in COLUMNS.findall(text)
        for column in columns
    )


def recalculate_on_load(package: Package, book: Book) -> list[Edit]:
    paths = (f"workbook/{name}" for name in ("calcPr", *FOLLOWERS))
    root, *later = package.find(book.part, "/workbook", *paths)
    if settings := next((element for element in later if element.name == "calcPr"), None):
        if settings.attributes.get("fullCalcOnLoad") in TRUE:
            return []
        return [markup.set_attribute(settings, "fullCalcOnLoad", 1)]

    def with_settings(xml: bytes) -> bytes:
        return xml + f'<{markup.prefix(xml)}calcPr fullCalcOnLoad="1"/>'.encode()

    return [Edit(root.start, later[0].start if later else root.stop, with_settings)]
