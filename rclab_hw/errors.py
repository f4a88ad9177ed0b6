"""The exceptions that a user can cause. Each message names the cause and the fix."""


class RclabError(Exception):
    """The base class of all rclab exceptions.

    >>> rclab_hw.design("wheel")
    Traceback (most recent call last):
    rclab_hw.errors.UsageError: The kinds are boolean, ring, not wheel.
    """


class UsageError(RclabError, ValueError):
    """An argument, option or URL is invalid."""


class DesignError(RclabError, ValueError):
    """A design is invalid, or does not match that of the board or file."""


class DataError(RclabError, ValueError):
    """A file is missing, corrupt, ambiguous, too large or from a newer rclab."""


class OutputError(RclabError):
    """An output cannot be written, or would replace a file."""


class ToolError(RclabError):
    """An external program (Quartus, Icarus) is missing or failed."""


class LinkError(RclabError):
    """The board cannot be reached, or the link to it failed."""


class DisconnectedError(LinkError):
    """The device was disconnected or closed; a new connection is required."""


class LinkTimeoutError(LinkError, TimeoutError):
    """No byte was transferred within the timeout."""


class IntegrityError(LinkError):
    """The board's byte counts, CRCs or settings differ from those that the host expects."""


class StateLostError(LinkError):
    """A link fault invalidated board state that the driver cannot restore."""
