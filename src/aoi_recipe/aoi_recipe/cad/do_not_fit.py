"""The ways in which a row of a BOM or placement file says that its part is left off."""

import re

from aoi_core.errors import BadInput
from aoi_core.sheets import Row, Table

FIELDS = {
    "omit": r"dn[pfilm] (do)?not?(fit|pop|place|install|mount|stuff|load)\w* excludefromboard",
    "fit": "fit(ted)? populated? mount(ed)? placed? install(ed)? stuff(ed)? assembled?",
    "quantity": "qty quantity(perpcb)? count qnty",
    "note": "notes? remarks? comments? config variant status assembly population",
}
PHRASE = re.compile(
    r"(?<![a-z0-9])(dn[pfilm]|(do[ _-]?not|don't|not?|un)[ _-]?"
    r"(fit(ted)?|pop(ulated?)?|placed?|install(ed)?|mount(ed)?|stuff(ed)?|load(ed)?))(?![a-z0-9])",
    re.I,
)
# Alone or as a suffix only: within a value, these may be "normally closed" or nanometres.
_SHORT = re.compile(r"(N[CMP]|N\.[CMF]\.|N/[CMF])|.*\d.*[/(_]N[CM]\)?")
_YES = re.compile(r"y(es)?|true|1|x|[✓✔]|fit(ted)?|populated?|(mount|install|stuff)(ed)?|placed?")
_NO = re.compile(r"no?|false|0|-+")


def is_fitted(table: Table, row: Row, where: str) -> bool:
    omit, fit, quantity, note, value = (table.cell(row, field) for field in (*FIELDS, "value"))
    others = (cell for i, cell in enumerate(row.cells) if i != table.columns["part"])
    if (
        any(PHRASE.search(cell) for cell in (omit, fit, quantity, note, value))
        or any(PHRASE.fullmatch(cell) for cell in others)
        or _SHORT.fullmatch(value)
        or re.fullmatch(r"0([.,]0*)?", quantity)
    ):
        return False
    for field, cell in (("omit", omit.lower()), ("fit", fit.lower())):
        yes = bool(_YES.fullmatch(cell)) or cell.startswith("exclude")
        if not (yes or _NO.fullmatch(cell) or cell in ("", "~", "smd", "smt", "tht")):
            heading = table.header[table.columns[field]]
            raise BadInput(f"{where}: '{cell}' under '{heading}' is unclear; write yes or no")
        if (field == "omit" and yes) or (field == "fit" and _NO.fullmatch(cell)):
            return False
    return True
