"""Excel workbooks, read as a stream of XML and written by patching it (ECMA-376, part 1)."""

from mm_attr.catalogue.formats.workbook.table import MacroWorkbookTable, WorkbookTable

__all__ = ["MacroWorkbookTable", "WorkbookTable"]
