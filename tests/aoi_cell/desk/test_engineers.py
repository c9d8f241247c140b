import pytest

from aoi_cell.desk import engineers
from aoi_cell.desk.engineers import Badges, set_engineer
from aoi_core.desk.request import SignIn
from aoi_core.errors import NotAllowed


def test_a_badge_needs_the_password_and_ends_with_it(tmp_path, monkeypatch):
    monkeypatch.setattr(engineers, "WRONG_GUESS_S", 0)
    set_engineer(path := tmp_path / "engineers.yaml", "007", "secret word")
    assert "secret" not in path.read_text() and path.stat().st_mode & 0o077 == 0
    badges, request = Badges(path, idle_s=600), SignIn(person="007", password="secret word")
    assert badges.sign_in(SignIn(person="Otto")).token == ""
    with pytest.raises(NotAllowed):
        badges.sign_in(SignIn(person="007"))
    token, hasty = badges.sign_in(request).token, Badges(path, idle_s=0)
    assert badges.engineer(token) == "007"
    with pytest.raises(NotAllowed):
        hasty.engineer(hasty.sign_in(request).token)
    set_engineer(path, "007", None)
    with pytest.raises(NotAllowed):
        badges.engineer(token)
