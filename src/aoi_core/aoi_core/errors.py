"""The ways in which the cell's work can go wrong. Messages name thing, cause and remedy."""


class AoiError(Exception):
    """A foreseen failure, with a message fit for the user."""


class BadInput(AoiError):
    """A file, setting or request cannot be used."""


class DeviceFault(AoiError):
    """A camera, light or stage is absent or misbehaves."""


class Overdue(AoiError):
    """Something did not arrive by its deadline."""


class NotInspectable(AoiError):
    """The pictures do not show the whole taught board well enough to judge it."""


class NotReady(AoiError):
    """A node is inactive, busy, or waits for a reset."""


class Cancelled(AoiError):
    """The work was called off."""
