import base64
import html
import re

from aoi_core.images import decode_image
from aoi_inspection.coverage import with_sensitivity
from aoi_inspection.teaching.page import write_page
from tests.support.proofs import NAME, PROOF, proved


def page_of(recipe, folder):
    """Its markup, and its words."""
    write_page(recipe, folder / "page.html")
    markup = (folder / "page.html").read_text(encoding="utf-8")
    return markup, html.unescape(" ".join(re.sub(r"<[^>]*>", " ", markup).split()))


def test_the_page_shows_the_proof_and_keeps_names_as_text(tmp_path):
    markup, words = page_of(proved(), tmp_path)
    assert "3 of 4 planted defects are caught; a missing part could pass in 1 region" in words
    assert "1 of 2 held-out good boards would fail, with 1 call" in words
    # For one of two, the bound p solves 1 - p² = 0.1.
    assert "up to 95% of good boards" in words
    for row in ("missing 2 2 1.25", "R2 2 1 0.60 reversed", f"{NAME} 0 0 not tested"):
        assert row in words
    assert f"{NAME} was excluded" in words
    assert "250,10,290,40" in words and f"{NAME} is unlike the others." in words
    assert (markup.count('class="caught"'), markup.count('class="escaped"')) == (3, 1)
    assert "<b>U1" not in markup and not re.search(r'(href|src)="(?!data:|#)', markup)
    crops = [decode_image(base64.b64decode(f)) for f in re.findall(r'base64,([^"]*)', markup)[1:]]
    assert [crop[46, 46, 0] > 230 > 30 > crop[46, 46, 1] for crop in crops] == [False, True]


def test_the_coverage_follows_the_sensitivity(tmp_path):
    words = page_of(with_sensitivity(proved(), 2, part="R2"), tmp_path)[1]
    assert "4 of 4 planted" in words and "sensitivity of part R2: 2" in words


def test_what_was_not_tested_is_not_claimed(tmp_path):
    words = page_of(proved(None), tmp_path)[1]
    assert "Coverage: not tested" in words and "This recipe has no proof" in words
    assert "False calls: unknown" in words and "are caught" not in words
    words = page_of(proved(PROOF.model_copy(update={"held_out": ()})), tmp_path)[1]
    assert "False calls: unknown" in words and "planted in the taught picture itself" in words
