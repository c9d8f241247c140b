"""The one setting by which a person makes a recipe stricter or more lenient."""

from aoi_core.geometry import Array, Box
from aoi_core.schema import Schema
from aoi_recipe.part import Part


class Sensitivity(Schema):
    """It divides every limit: at 2, half as much is a defect."""

    recipe: float = 1.0

    def of_part(self, part: Part) -> float:
        return self.recipe

    def over(self, region: Box, parts: list[Part]) -> Array | float:
        """Per pixel of `region`, or one number where it is the same everywhere."""
        return self.recipe
