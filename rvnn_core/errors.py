"""The errors that users are meant to read. The command line prints these without a traceback."""

from rvnn_kernels.cuda.runtime import DeviceError as DeviceError


class InputError(ValueError):
    """A file, tree, label or setting cannot be used. The message gives the place, the cause and the cure."""


class RecordingError(TypeError):
    """A cell did something that cannot be recorded once and replayed at every node."""


class DivergenceError(FloatingPointError):
    """Training met a loss or a weight that is not finite."""
