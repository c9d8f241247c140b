from pathlib import Path
from urllib.parse import unquote

from hypothesis import example, given
from hypothesis import strategies as st

from aoi_core.files import as_file_name


@given(st.text(min_size=1, max_size=40))
@example("..")
@example("../x")
@example("%2F")
def test_any_text_is_one_visible_name_that_reads_back(text):
    name = as_file_name(text)
    assert Path(name).parts == (name,) and not name.startswith(".") and unquote(name) == text
