"""Controllers that misbehave on demand."""


class Scripted:
    """Records what it hears, and gives each write the same answer."""

    def __init__(self, answer=b""):
        self.answer, self.heard = answer, b""

    def port_opened(self):
        pass

    def exchange(self, received):
        self.heard += received
        return self.answer if received else b""
