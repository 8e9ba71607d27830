"""Which units an attribute's name leads one to expect. They are a start, which labels overrule."""

from mm_attr.encoders.grams import words_in

_VOLUME = "ml cl dl l ltr litre litres liter liters litro litros oz gal gallon gallons qt cc"
_WEIGHT = "mg g gr gram grams kg oz ounce ounces lb lbs pound pounds"
_LENGTH = 'mm cm m km in inch inches ft feet yd "'
_COUNT = "pack pk pcs pc piece pieces count ct stück"

# Words of a name, and the units that go with them
MEASURES = {
    "volume volumen capacity capacidad capacite content inhalt contenance size": _VOLUME,
    "weight gewicht peso poids content inhalt size dosage": _WEIGHT,
    "length width height depth diameter thickness size lange breite hohe longueur largo": _LENGTH,
    "count quantity pack pieces menge cantidad": _COUNT,
    "capacity storage memory ram speicher": "mb gb tb",
    "capacity battery akku": "mah ah wh",
    "power wattage leistung potencia puissance": "w kw watt watts hp",
    "voltage spannung voltaje tension": "v volt volts",
    "frequency speed rate": "hz khz mhz ghz rpm",
}
_NAMES, _UNITS = (
    [set(words_in(names)) for names in MEASURES],
    [set(units.split()) for units in MEASURES.values()],
)


def measures_named(attribute: str) -> int:
    """Return a bit for each of `MEASURES` that the name speaks of."""
    words = set(words_in(attribute))
    return sum(1 << bit for bit, names in enumerate(_NAMES) if words & names)


def measures_of_unit(word: str) -> int:
    return sum(1 << bit for bit, units in enumerate(_UNITS) if word in units)
