import pytest

from aoi_core.errors import BadInput
from aoi_core.revisions import new_folder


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
