"""Failures that the user can fix. The command line prints them as one line, with no traceback."""


class GemrecError(Exception):
    """Something that the user can fix; the message says what and how."""


class SettingsError(GemrecError):
    """An unknown setting or a bad value."""


class DataError(GemrecError):
    """An input file or a table that cannot be used."""


class BundleError(GemrecError):
    """A saved model that is missing, damaged or from a newer release."""


class RequestError(GemrecError, ValueError):
    """A recommendation request that cannot be answered."""
