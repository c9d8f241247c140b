import pytest

from aoi_core.errors import BadInput
from aoi_core.revisions import going_back, new_folder


def test_an_interrupted_folder_leaves_nothing(tmp_path):
    with pytest.raises(KeyboardInterrupt), new_folder(tmp_path / "0001") as draft:
        (draft / "half").write_text("written")
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())


def test_a_revision_is_never_replaced(tmp_path):
    with new_folder(tmp_path / "0001") as draft:
        (draft / "file").write_text("first")
    with pytest.raises(BadInput, match="cannot write"), new_folder(tmp_path / "0001") as draft:
        (draft / "file").write_text("second")
    assert (tmp_path / "0001" / "file").read_text() == "first"


def test_rolling_back_never_restores_what_was_rolled_back(tmp_path):
    changes = {"0001": "a", "0002": "b", "0003": "c", "0004": "goes back to 2", "0005": "d"}
    for wanted in (4, 1):
        for name in changes:
            (tmp_path / name).mkdir(exist_ok=True)
        _, change = going_back(tmp_path, None, lambda revision: changes[revision.name])
        assert change == f"goes back to {wanted}"
        changes[f"{len(changes) + 1:04d}"] = change
