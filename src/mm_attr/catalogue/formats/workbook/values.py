"""Between a cell's stored value and its text, by way of its number format."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from xml.sax.saxutils import escape

from mm_attr.catalogue.formats.base import cell_text

# A cell's `t` attribute.
NUMBER, BOOLEAN, ISO_DATE, SHARED_TEXT, TEXT = "n", "b", "d", "s", "inlineStr"

EPOCH_1900, EPOCH_1904 = datetime(1899, 12, 30), datetime(1904, 1, 1)
DAY = timedelta(days=1)
MAX_DIGITS = 15  # Excel turns any further digits into zeros
MAX_FORMAT_CHARACTERS = 255
GENERAL_FORMAT, TEXT_FORMAT = "General", "@"
# Of the other built-in formats, we need to know only that they differ.
BUILT_IN_FORMATS = {
    **dict.fromkeys(map(str, [*range(14, 23), 45, 47]), "yyyy-mm-dd h:mm:ss"),
    "0": GENERAL_FORMAT,
    "46": "[h]:mm:ss",
    "49": TEXT_FORMAT,
}
ELAPSED = re.compile(r"\[(?:hh?|mm?|ss?)\]", re.IGNORECASE)
LITERAL = re.compile(r'"[^"]*"|\[(?!(?:hh?|mm?|ss?)\])[^\]]*\]|[_\\].')
DURATION = re.compile(r"(?:(-?\d+) days?, )?(\d+):(\d\d):(\d\d(?:\.\d+)?)")
ISO_DURATION = re.compile(r"PT(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?")

# A carriage return's `_x000D_` passes both ways as it is spelled. It is common in descriptions,
# and saved models and reviews know their values and products by that text.
ESCAPED = re.compile("_x(?!000D)([0-9A-Fa-f]{4})_")
NOT_XML = r"\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff"
NEEDS_ESCAPE = re.compile(f"_(?=x(?!000D_)[0-9A-Fa-f]{{4}}[_{NOT_XML}])|[{NOT_XML}]")


def unescaped(stored: str) -> str:
    if "_x" not in stored:
        return stored
    units = ESCAPED.sub(lambda found: chr(int(found[1], 16)), stored)
    return units.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def escaped(text: str) -> str:
    stored = NEEDS_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)
    return escape(stored, {"\r": "&#13;"})


@dataclass(frozen=True)
class NumberFormat:
    id: str = "0"
    code: str = GENERAL_FORMAT
    epoch: datetime | None = None  # where its numbers are dates or times
    is_duration: bool = False
    width: int = 0  # the format 000 shows 7 as 007

    @classmethod
    def parse(cls, id_: str, code: str, epoch: datetime) -> NumberFormat:
        code = code[:MAX_FORMAT_CHARACTERS]
        positive = code.partition(";")[0]
        is_date = re.search("[dmhys]", LITERAL.sub("", positive), re.IGNORECASE)
        width = 0 if code.strip("0") else len(code)
        return cls(id_, code, epoch if is_date else None, bool(ELAPSED.search(positive)), width)

    def text(self, kind: str, stored: str) -> str:
        if kind == NUMBER:
            number = int(stored) if stored.lstrip("-").isdigit() else float(stored)
            stored = self._date_text(number, self.epoch) if self.epoch else cell_text(number)
        elif kind == BOOLEAN:
            stored = str(stored.strip() not in ("0", "false"))
        elif kind == ISO_DATE:
            stored = _iso_text(stored.removesuffix("Z"))
        return stored.zfill(self.width) if self.width and stored.isdigit() else stored

    def _date_text(self, serial: float, epoch: datetime) -> str:
        try:
            days, fraction = divmod(serial, 1)
            elapsed = timedelta(days, milliseconds=round(fraction * 86_400_000))
            if self.is_duration:
                return str(elapsed)
            if not days and not elapsed.days:
                return str((epoch + elapsed).time())
            # Excel counts a 29 February 1900, which never was.
            return str(epoch + elapsed + DAY * (epoch == EPOCH_1900 and 0 < serial < 60))
        except OverflowError, ValueError:
            return "#VALUE!"

    def stored(self, kind: str, text: str) -> str | None:
        """Return what a cell of this kind must store to read as the text, if it can."""
        with suppress(ValueError, OverflowError):
            if kind == BOOLEAN:
                return str(["false", "true"].index(text.lower()))
            if kind == ISO_DATE:
                stored = text.replace(" ", "T")
            else:
                number = self._serial(text, self.epoch) if self.epoch else float(text)
                if not math.isfinite(number) or abs(number) >= 10**MAX_DIGITS:
                    return None
                stored = cell_text(number)
            if self.text(kind, stored) in (text, f"{text} {time()}"):
                return stored
        return None

    def _serial(self, text: str, epoch: datetime) -> float:
        if found := DURATION.fullmatch(text):
            return _duration(*found.groups()) / DAY
        serial = (datetime.fromisoformat(text).replace(tzinfo=None) - epoch) / DAY
        return serial - (epoch == EPOCH_1900 and 1 < serial < 61)


def _duration(*parts: str | None) -> timedelta:
    days, hours, minutes, seconds = (float(part or 0) for part in parts)
    return timedelta(days, seconds, hours=hours, minutes=minutes)


def _iso_text(stored: str) -> str:
    if found := ISO_DURATION.fullmatch(stored):
        with suppress(OverflowError):
            return str(_duration(None, *found.groups()))
    if stored[4:5] != "-":
        return str(time.fromisoformat(stored))
    return str((datetime if "T" in stored else date).fromisoformat(stored))
