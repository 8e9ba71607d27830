"""From each row's new attribute texts to the columns and cells that a format writes."""

from collections.abc import Iterable, Mapping

from mm_attr.catalogue.formats.base import Changes, Table
from mm_attr.catalogue.labels import LabelColumns


def table_edits(
    table: Table, labels: LabelColumns, changes: Iterable[Mapping[str, str]]
) -> tuple[list[str], Changes]:
    """Return the columns to append, and each row's cells by column."""
    fields, header, unused = labels.columns, labels.shop.header, set()
    if labels.suggestions:  # such a column is appended only if some row writes to it
        changes = list(changes)
        names = set(labels.suggestions).difference(*changes)
        unused = {fields[name].column for name in names}
    kept = [column for column in range(len(header)) if column not in unused]
    places = {column: place for place, column in enumerate(kept)}

    cells: Changes
    if all(field.is_column for field in fields.values()):  # no row need be read again
        cells = ({fields[name].column: text for name, text in texts.items()} for texts in changes)
    else:
        cells = (labels.cells(row, t) for t, row in zip(changes, table.rows(), strict=False))
    added = [header[column] for column in kept[len(table.header) :]]
    return added, ({places[column]: text for column, text in row.items()} for row in cells)
