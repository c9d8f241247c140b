"""A network that always gives one answer."""

from aoi_inference.siamese.model import blank_answer


class Constant:
    threshold, revision, classes = 0.9, "constant", ("defect",)

    def __init__(self, log_odds):
        self.log_odds = log_odds

    def tuned(self, network):
        return self

    def compare(self, golden, found, rim_px=0, variation=None):
        answer = blank_answer(golden, 1)
        answer.log_odds[:], answer.shares[:] = self.log_odds, 1
        return answer.without_rim(rim_px)
