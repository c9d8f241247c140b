"""Records twenty boards back to back, counts the frames, and replays them."""

import tempfile
import time
from pathlib import Path

from rosbags.rosbag2 import Reader

from aoi_bringup.demo import UM_PER_PX, DemoBoards
from aoi_bringup.ros.running import running_cell
from aoi_bringup.virtual import virtual_cell_for
from aoi_inspection.teaching.options import TeachOptions
from aoi_inspection.teaching.teach import teach
from aoi_recipe.cad.files import CadFiles, read_cad
from aoi_recipe.store import save_recipe
from tests.support.command import aoi
from tests.support.graph import diagnostics

BOARDS = 20


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="aoi-benchmark-") as scratch:
        folder, source = Path(scratch), DemoBoards()
        cad = read_cad(CadFiles([source.write_placement(folder)], side="top"))
        good = [source.write_good(number, folder) for number in range(3)]
        recipe = teach(good, TeachOptions(um_per_px=UM_PER_PX, marks=source.marks, cad=cad))
        cell = virtual_cell_for(recipe, save_recipe(recipe, folder / "recipe"))
        pictures = [folder / f"{number}.png" for number in range(BOARDS)]
        heights = [source.to_inspect(n).save(path) for n, path in enumerate(pictures)]
        with running_cell(cell, folder, record=folder / "bag") as running:
            client, live, start = running.client, [], time.monotonic()
            for picture, height in zip(pictures, heights, strict=True):
                client.load_board(picture, heights=height)
                live.append(client.inspect(picture.name)[0].as_json())
            live_s = time.monotonic() - start
            shot = diagnostics(client, "camera")[0].values[0].value
        with Reader(folder / "bag") as bag:
            kept = sum(link.topic.endswith("image_raw") for link, _, _ in bag.messages())
        start, replayed = time.monotonic(), aoi("replay", folder / "bag", "--json").results
        replay_s = time.monotonic() - start
    keys = "board", "verdict", "score", "defects"
    same = sum(all(a[k] == b[k] for k in keys) for a, b in zip(live, replayed, strict=True))
    print(f"The camera shot {shot} frames, and the bag has {kept}.")
    print(f"{same} of {BOARDS} boards replay to the same verdict, score, boxes and classes.")
    print(f"They have {sum(len(each['defects']) for each in live)} calls.")
    print(f"Replay took {replay_s:.0f} s with start-up, {replay_s / live_s:.2f} times the scans.")


if __name__ == "__main__":
    main()
