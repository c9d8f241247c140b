"""Made-up records."""

import secrets
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np

from aoi_cell.records import review
from aoi_cell.records.store import Provenance, Record
from aoi_core.desk.records import Decide
from aoi_core.geometry import Box
from aoi_core.images import encode_image
from aoi_core.results import Crops, Defect, Exclusion, HeatMap, PartResult, Reason, Result
from tests.support.scenes import speckle

CROPS = Crops(*[encode_image(speckle(40, 40))] * 3)
WHY = (Reason("presence", 0.25, 0.5, "ncc"), Reason("offset", 0.31, 0.175, "mm"))
HEAT_MAP = HeatMap(Box(0, 0, 40, 40), encode_image(np.array([[255, 60], [0, 0]], np.uint8)))
EXCLUDED = (
    Exclusion("region", "", Box(100, 110, 200, 150), "ignored by the recipe"),
    Exclusion("part", "<b>J1", Box(300, 300, 340, 320), "excluded at teaching"),
)


def defect(kind="missing", part="R1", box=(10, 10, 30, 30)):
    return Defect(Box(*box), 0.9, kind, CROPS, part, why=WHY, heat_map=HEAT_MAP)


def part(name="R1", x_mm=0.01):
    return PartResult(name, True, (x_mm, 0.0), 0.5, 0.2, 10)


def add(records, board, *defects, hours_ago=0, parts=(), serials=(), reason=None, **provenance):
    """Gives the stored calls, and the scan ID."""
    about = {"recipe": "recipes/widget", "board_px": [480, 480], "seconds": 4.0} | provenance
    moment = datetime.now(UTC) - timedelta(hours=hours_ago)
    result = Result(board, 0.7, defects, reason, parts=tuple(parts), serials=serials)
    result = replace(result, not_inspected=EXCLUDED, notes=("it lay upside down",))
    records.add(Record(result, Provenance(scan_id := secrets.token_hex(16), moment, **about)))
    return review.calls_of(records, scan_id), scan_id


def decide(records, call, action, person="Ana", **more):
    """As someone who sees `call` as it is given."""
    seen = {"refers_to": call.history[-1].key if call.history else None}
    fields = {"key": secrets.token_hex(8)} | seen | more
    return review.decide(records, Decide(call=call.id, action=action, person=person, **fields))
