from hypothesis import given
from hypothesis import strategies as st

from aoi_core.pairing import StampPairing


@given(st.permutations([(kind, stamp) for kind in ("tag", "picture") for stamp in range(8)]))
def test_every_stamp_pairs_once_in_any_order(arrivals):
    pairing = StampPairing()
    pairs = [getattr(pairing, f"add_{kind}")(n, f"{kind} {n}") for kind, n in arrivals]
    assert sorted(filter(None, pairs)) == [(f"tag {n}", f"picture {n}") for n in range(8)]


def test_only_the_newest_unpaired_pictures_are_kept():
    pairing = StampPairing(max_pictures=2)
    for stamp in range(3):
        pairing.add_picture(stamp, stamp)
    assert [pairing.add_tag(stamp, "t") for stamp in range(3)] == [None, ("t", 1), ("t", 2)]
