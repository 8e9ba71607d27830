"""What follows from an appended column. A sort within a filter or a table must move it too."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from mm_attr.catalogue.formats.workbook import markup, values
from mm_attr.catalogue.formats.workbook.markup import Edit
from mm_attr.catalogue.formats.workbook.package import Package
from mm_attr.catalogue.formats.workbook.ranges import Range
from mm_attr.catalogue.formats.workbook.sheet import Sheet


class ListObject(NamedTuple):
    """A range that was formatted as a table."""

    part: str
    area: Range
    has_totals: bool
    can_grow: bool  # not one that a query refreshes


def list_objects(package: Package, sheet_part: str) -> list[ListObject]:
    found = []
    for part in package.linked(sheet_part, "table"):
        for given in (element.attributes for element in package.find(part, "/table")):
            if area := Range.parse(given.get("ref", "")):
                is_plain = given.get("tableType", "worksheet") == "worksheet"
                can_grow = is_plain and given.get("headerRowCount") != "0"
                found.append(ListObject(part, area, given.get("totalsRowCount") == "1", can_grow))
    return found


def adjoins(area: Range, header_row: int, added: Mapping[int, str]) -> bool:
    beside = range(area.right + 1, area.right + 1 + len(added))
    return area.top == header_row and list(added) == list(beside)


def widen_sheet(sheet: Sheet, header_row: int, added: Mapping[int, str]) -> list[Edit]:
    ranges = [(e, area) for e, area in sheet.ranges("dimension") if area.right < max(added)]
    ranges += [(e, a) for e, a in sheet.ranges("autoFilter") if adjoins(a, header_row, added)]
    return [markup.set_attribute(e, "ref", area._replace(right=max(added))) for e, area in ranges]


def widen_list_object(package: Package, table: ListObject, added: Mapping[int, str]) -> list[Edit]:
    paths = "table/autoFilter", "table/tableColumns", "tableColumns/tableColumn"
    root, *elements = package.find(table.part, "/table", *paths)
    ids = [int(e.attributes.get("id", 0)) for e in elements if e.name == "tableColumn"]
    edits = []
    for element in elements:
        if element.name == "tableColumns" and ids:
            change = partial(_with_columns, ids, list(added.values()))
            edits.append(Edit(element.start, element.stop, change))
        elif element.name == "autoFilter" and (
            area := Range.parse(element.attributes.get("ref", ""))
        ):
            edits.append(markup.set_attribute(element, "ref", area._replace(right=max(added))))
    if edits:
        root.stop = edits[0].start  # edits may not overlap
        edits.append(markup.set_attribute(root, "ref", table.area._replace(right=max(added))))
    return edits


def _with_columns(ids: list[int], names: list[str], xml: bytes) -> bytes:
    for id_, name in enumerate(names, start=max(ids) + 1):
        xml += f'<{markup.prefix(xml)}tableColumn id="{id_}" name="{_quoted(name)}"/>'.encode()
    return markup.with_attribute(xml, "count", len(ids) + len(names))


def _quoted(name: str) -> str:
    return (
        values.escaped(name).replace('"', "&quot;").replace("\n", "_x000A_").replace("\t", "&#9;")
    )
