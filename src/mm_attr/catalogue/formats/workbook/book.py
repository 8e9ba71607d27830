"""What all the sheets of a workbook share."""

from typing import NamedTuple

from mm_attr.catalogue.formats.workbook import values
from mm_attr.catalogue.formats.workbook.markup import Parser
from mm_attr.catalogue.formats.workbook.package import Package
from mm_attr.catalogue.formats.workbook.values import NumberFormat

TRUE = ("1", "true")
GENERAL = NumberFormat()


class SheetEntry(NamedTuple):
    name: str
    part: str
    is_visible: bool


class Book:
    def __init__(self, package: Package) -> None:
        self.part = next(iter(package.linked("", "officeDocument")), "xl/workbook.xml")
        links, epoch = package.links(self.part), values.EPOCH_1900
        sheets: dict[str, SheetEntry] = {}
        for element in package.find(self.part, "workbook/workbookPr", "sheets/sheet"):
            given = {name.rpartition(":")[2]: value for name, value in element.attributes.items()}
            if given.get("date1904") in TRUE:
                epoch = values.EPOCH_1904
            if (link := links.get(given.get("id", ""))) and link.kind == "worksheet":
                name = values.unescaped(given.get("name", ""))
                is_visible = given.get("state", "visible") == "visible"
                sheets[link.part] = SheetEntry(name, link.part, is_visible)
        self.sheets = list(sheets.values())
        if not self.sheets:
            raise ValueError("it has no sheet of cells")

        # Some programs refer to these two parts, and leave them out when they have nothing in them.
        shared = {link.kind: link.part for link in links.values() if link.part in package.parts}
        self.strings: list[str] = []
        if part := shared.get("sharedStrings"):
            _StringReader(self.strings).parse(package.read(part))
        self._formats: dict[str, NumberFormat] = {}
        if part := shared.get("styles"):
            codes = dict(values.BUILT_IN_FORMATS)
            for element in package.find(part, "numFmts/numFmt", "cellXfs/xf"):
                id_ = element.attributes.get("numFmtId", "0")
                if element.name == "numFmt":
                    codes[id_] = element.attributes.get("formatCode", "")
                else:
                    style = str(len(self._formats))
                    self._formats[style] = NumberFormat.parse(id_, codes.get(id_, ""), epoch)

    def number_format(self, style: str) -> NumberFormat:
        return self._formats.get(style, GENERAL)


class _StringReader(Parser):
    def __init__(self, strings: list[str]) -> None:
        super().__init__()
        self.strings = strings
        self.pieces: list[str] = []

    def start(self, name: str, attributes: dict[str, str]) -> None:
        if name == "t" and self.open[-2] != "rPh":  # which is a guide to pronunciation
            self.expat.CharacterDataHandler = self.pieces.append

    def end(self, name: str) -> None:
        self.expat.CharacterDataHandler = None
        if name == "si":
            self.strings.append(values.unescaped("".join(self.pieces)))
            self.pieces.clear()
