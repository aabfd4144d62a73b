"""The errors that reach users. Each message gives the numbers and the way out."""


class RoundsmanError(Exception):
    """Base of every error that is meant to be shown without a traceback."""


class InputError(RoundsmanError, ValueError):
    """A file, rule or option cannot be used as given."""


class NoPlanError(RoundsmanError):
    """There is no legal plan: none exists if ``proved``, otherwise none was found in the time."""

    def __init__(self, reason: str, proved: bool) -> None:
        super().__init__(reason, proved)
        self.reason = reason
        self.proved = proved

    def __str__(self) -> str:
        verdict = "Proved impossible" if self.proved else "No legal plan was found in the time"
        return f"{verdict}. {self.reason}"


class CancelledError(RoundsmanError):
    """The work was called off, and nobody waits for its result."""
