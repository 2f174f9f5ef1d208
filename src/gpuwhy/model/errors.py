"""The errors that a user can cause and mend."""


class GpuwhyError(Exception):
    """Bad input or usage. The message names the cause and the next step."""


class CaptureError(GpuwhyError):
    """A capture cannot be read."""
