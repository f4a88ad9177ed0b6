"""Parsing physical units in column headers, and converting between SI prefixes."""

import re
import unicodedata

_PREFIX_FACTORS = {
    "": 1.0, "p": 1e-12, "n": 1e-9, "u": 1e-6, "m": 1e-3, "c": 1e-2, "d": 1e-1, "h": 1e2,
    "k": 1e3, "M": 1e6, "G": 1e9,
}  # fmt: skip
_PREFIX_WORDS = {
    "pico": "p", "nano": "n", "micro": "u", "milli": "m", "centi": "c", "hecto": "h", "kilo": "k",
    "mega": "M", "giga": "G",
}  # fmt: skip
_SYMBOL_WORDS = {
    "V": "volts?", "A": "amp(ere)?s?", "W": "watts?", "Ohm": "ohms?|ω", "Hz": "hertz|hz",
    "s": "sec(ond)?s?", "m": "met(er|re)s?", "g": "grams?", "Pa": "pascals?|pa", "K": "kelvin",
    "°C": "(°|deg(rees?)?)_?c|celsius", "°F": "(°|deg(rees?)?)_?f|fahrenheit",
    "°": "deg(rees?)?", "%": "percent", "min": "min(ute)?s?", "h": "h(ou)?rs?", "d": "days?",
}  # fmt: skip
_PREFIXABLE_UNIT = re.compile(
    r"(V|A|W|Wh|Ah|VA|Ohm|Hz|s|m|g|Pa|bar|K|N|Nm|J|T|F|H|C|S|L|l|rad)(/.+)?"
)
_OTHER_UNIT = re.compile(
    r"°[CF]?|%.*|min|h|d|dB\w{0,3}|pp[mb]|rpm|psi|inch|ft|mph|lux|counts?|\w+Hg|\S+/\S+|[mck]?m\^?[23]",
    re.IGNORECASE,
)
_NAME_WITH_UNIT = re.compile(r"(.*?\S)\s*(?:[\[(]([^\[(]*)[\])]|/\s*(\S+))")
_DURATIONS_S = {"min": 60.0, "h": 3600.0, "d": 86400.0}


def normalize_unit(text: str) -> str:
    """Return the symbol of a unit that may be bracketed or spelled out.

    >>> normalize_unit("( µV )"), normalize_unit("millivolts"), normalize_unit("Deg C")
    ('uV', 'mV', '°C')
    """
    unit = re.sub(r"[\[\]()\s^]", "", unicodedata.normalize("NFKC", text))
    unit = unit.replace("\N{GREEK SMALL LETTER MU}", "u")
    for word, prefix in _PREFIX_WORDS.items():
        unit = re.sub(f"^{word}", prefix, unit, flags=re.IGNORECASE)
    for symbol, words in _SYMBOL_WORDS.items():
        if match := re.fullmatch(rf"([pnumchkMG]??)(?i:{words})", unit):
            return match[1] + symbol
    return unit


def split_unit(name: str) -> tuple[str, str]:
    """Split a column name into its quantity and its unit, which is empty if it has none.

    >>> split_unit("Probe [mV]"), split_unit("t / s"), split_unit("Close (AAPL)")
    (('Probe', 'mV'), ('t', 's'), ('Close (AAPL)', ''))
    """
    if match := _NAME_WITH_UNIT.fullmatch(name):
        unit = normalize_unit(match[2] or match[3] or "")
        if _split_prefix(unit) or _OTHER_UNIT.fullmatch(unit):
            return match[1], unit
    return name, ""


def compute_conversion_factor(from_unit: str, to_unit: str) -> float | None:
    """Return the factor from one normalized unit to another, if only an SI prefix differs."""
    # A spreadsheet may have changed the letter case, so mV and MV are never converted.
    if from_unit.casefold() == to_unit.casefold():
        is_ambiguous = {from_unit[:1], to_unit[:1]} == {"m", "M"}
        return None if is_ambiguous else 1.0
    source, target = _split_prefix(from_unit), _split_prefix(to_unit)
    if source and target and source[1] == target[1]:
        return source[0] / target[0]
    return None


def compute_duration_s(unit: str) -> float | None:
    """Return the length of a normalized unit of time, or None for any other unit."""
    return _DURATIONS_S.get(unit) or compute_conversion_factor(unit, "s")


def _split_prefix(unit: str) -> tuple[float, str] | None:
    for prefix, factor in _PREFIX_FACTORS.items():
        if unit.startswith(prefix) and _PREFIXABLE_UNIT.fullmatch(unit.removeprefix(prefix)):
            return factor, unit.removeprefix(prefix)
    return None
