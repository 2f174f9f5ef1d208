"""The errors that a user can cause and mend."""


class GpuwhyError(Exception):
    """Bad input or usage. The message names the cause and the next step."""


class CaptureError(GpuwhyError):
    """A capture cannot be read."""


class ForeignFileError(CaptureError):
    """The file is not from any profiler."""


class ForeignJsonError(ForeignFileError):
    """It is sound JSON of another kind, such as a job's configuration."""


class MalformedError(Exception):
    """A file's content is not what its format promises. `readers.load` adds the file's name."""
