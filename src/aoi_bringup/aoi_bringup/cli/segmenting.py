"""The commands that segment pictures from a few masks."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from aoi_bringup.cli.arguments import (
    BackboneOption,
    FewShotOption,
    LabelOption,
    SeedOption,
    SupportOption,
)
from aoi_bringup.cli.output import JsonOption, Output, board_name, printable
from aoi_core.errors import AoiError, BadInput

if TYPE_CHECKING:
    from aoi_core.geometry import Array
    from aoi_inference.few_shot.support import Example


def segment(
    images: Annotated[list[Path], typer.Argument(help="At the support's scale.", readable=False)],
    support: SupportOption,
    out: Annotated[Path, typer.Option(help="Where STEM.png goes, white on the defect.")],
    label: LabelOption = None,
    model: FewShotOption = "resnet18",
    backbone: BackboneOption = None,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Find a kind of defect in pictures, from a few with masks."""
    from aoi_core.images import encode_image, read_image
    from aoi_core.revisions import new_file
    from aoi_inference.few_shot.support import read_support

    masks = _mask_paths(images, support, out)
    rows = list[dict[str, object]]()
    with Output(as_json) as output:
        find = _taught(read_support(support, label), model, backbone, seed, output)
        out.mkdir(parents=True, exist_ok=True)
        for path, mask in zip(output.counted("Segmenting", images), masks, strict=True):
            rows.append({"file": board_name(path), "mask": None})
            try:
                file = encode_image(find(read_image(path)).astype("u1") * 255)
                with new_file(mask) as draft:
                    draft.write_bytes(file)
                rows[-1]["mask"] = printable(str(mask))
            except AoiError as error:
                rows[-1] |= output.refused(error)
        output.table(rows)
    raise typer.Exit(output.status)


def evaluate(
    queries: Annotated[Path, typer.Argument(help="Other pictures with masks, like the support.")],
    support: SupportOption,
    label: LabelOption = None,
    model: FewShotOption = "resnet18",
    backbone: BackboneOption = None,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Score few-shot segmentation."""
    from aoi_inference.few_shot.scoring import overlaps
    from aoi_inference.few_shot.support import read_support

    with Output(as_json) as output:
        shown, asked = read_support(support, label), read_support(queries, label)
        find = _taught(shown, model, backbone, seed, output)
        ious = overlaps((find(e.image), e.mask) for e in output.counted("Segmenting", asked))
        output.table([{"iou": round(ious[0], 4), "miou": round(sum(ious) / 2, 4)}])


def _mask_paths(images: Sequence[Path], support: Path, out: Path) -> list[Path]:
    if out.exists() and not out.is_dir():
        raise BadInput(f"--out {out}: is a file; name a folder")
    read = {support / "images", support / "masks", *(path.parent for path in images)}
    read |= set() if (support / "images").is_dir() else {support}
    if out.resolve() in {folder.resolve() for folder in read}:
        raise BadInput(
            f"--out {out}: masks could overwrite the pictures there; name another folder"
        )
    first: dict[str, Path] = {}
    for path in images:
        if first.setdefault(path.stem, path).resolve() != path.resolve():
            raise BadInput(f"{path} and {first[path.stem]} would have one mask file; rename one")
    return [out / f"{path.stem}.png" for path in images]


def _taught(
    examples: Sequence["Example"], model: str, backbone: Path | None, seed: int, output: Output
) -> Callable[["Array"], "Array"]:
    from aoi_inference.few_shot.learner import fit_base_learner
    from aoi_inference.few_shot.segmenter import Network, Segmenter
    from aoi_inference.few_shot.transfer import load_network

    network = Network(load_network(model, backbone, output.say))
    learner = fit_base_learner(network, examples, seed=seed, progress=output.share)
    return Segmenter(network, learner).mask
