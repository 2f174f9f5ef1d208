"""The errors that a user can cause and mend."""


class GpuwhyError(Exception):
    """Bad input or usage. The message names the cause and the next step."""


class CaptureError(GpuwhyError):
    """A capture cannot be read."""


class NoEventsError(CaptureError):
    """A profiler ran, and saw nothing happen."""


class ForeignFileError(CaptureError):
    """The file is not from any profiler."""


class OtherFormatError(ForeignFileError):
    """It is a sound file of another kind, such as a job's configuration or another profiler's output."""


class TextError(CaptureError):
    """It is text with nothing to use: a bad paste, or in a folder of captures a log or one of our own reports."""


class MalformedError(Exception):
    """A file's content is not what its format promises. `readers.load` adds the file's name."""
