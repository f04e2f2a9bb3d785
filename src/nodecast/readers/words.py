"""What columns are usually called. A name suggests a role, and the column's cells must bear it out."""

from __future__ import annotations

import re
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

UNNAMED = "unnamed column "


class Strength(IntEnum):
    NONE = 0
    LOOSE = 1  # one word of the name suggests the role
    USUAL = 2
    SURE = 3


class Hint(NamedTuple):
    role: str | None
    strength: Strength


# Whole names, in lower case and without punctuation.
SURE = {
    "time": "time date ds datetime timestamp t",
    "node": "node uniqueid location",
    "run": "run runid subject subjectid",
    "variable": "variable",
    "vintage": "asof asofdate dataasof",
}
USUAL = {
    "time": "step timestep timepoint day days week month year hour hours period epiweek yearweek timeperiod yyyymmdd",
    "node": "id name series item itemid region state county country city town site station sensor species taxon gene "
    "fips",
    "run": "experiment experiments experimentid replicate trial trialid trajectory mouse mouseid patient patientid "
    "participant participantid hostsubjectid",
    "variable": "measure feature target",
    "vintage": "vintage issue issuedate version releasedate reportdate realtimestart published",
}
# Single words of a name. The first role that has one wins.
LOOSE = {
    "time": "time date datum day days week weeks epiweek month year hour hours minutes seconds elapsed epoch timestamp",
    "run": "run subject experiment replicate rep trial mouse patient participant animal donor",
    "variable": "variable indicator measure metric parameter signal element datatype",
    "node": "node location region state province county country countries countryname city town district municipality "
    "jurisdiction geo geography geographic entity area site station stations stn sensor device well species taxon otu "
    "asv gene series item store fips",
    "code": "id code name",
    "place": "lat latitude lon long lng longitude elevation altitude",
}
# For each part of a date, its names, and then short forms that may as well be a state or a country.
DATE_PARTS = {
    "year": ("year yyyy yr mmwryear epiyear isoyear jahr", "yy"),
    "quarter": ("quarter qtr", "q"),
    "month": ("month monthname monat", "mo mm mon"),
    "week": ("week mmwrweek epiweek isoweek weeknumber weekofyear woche", "wk kw"),
    "day": ("day dayofmonth dayofyear doy tag", "dd dy"),
    "hour": ("hour stunde", "hh hr"),
    "minute": ("minute", "min mn mi mm"),
    "second": ("second", "sec ss"),
}
ROW_NUMBERS = "index no nr id row rowid cycle cyclenr"
MAIN_VALUES = "value observation obsvalue"


@lru_cache(100_000)
def bare(name: str) -> str:
    """A name without its case, its punctuation and a unit in brackets."""
    return re.sub(r"\s*[(\[].*|[\W_]", "", name.casefold())


def is_one_of(name: str, names: str) -> bool:
    return bare(name) in names.split()


@lru_cache(100_000)
def hint(name: str) -> Hint:
    if name.startswith(UNNAMED):
        return Hint(None, Strength.NONE)
    if re.fullmatch(r"T\W*([(\[].*)?", name):  # as often a temperature
        return Hint("time", Strength.LOOSE)
    if bare(name) in _WHOLE_NAMES:
        return _WHOLE_NAMES[bare(name)]
    words = {word.casefold() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}
    role = next((role for role, known in _WORDS.items() if words & known), None)
    return Hint(role, Strength.LOOSE if role else Strength.NONE)


_WORDS = {role: set(words.split()) for role, words in LOOSE.items()}
_WHOLE_NAMES = {
    name: Hint(role, strength)
    for strength, roles in ((Strength.USUAL, USUAL), (Strength.SURE, SURE))
    for role, names in roles.items()
    for name in names.split()
}
