"""What the package raises. An exception from an environment or a callback arrives as itself."""


class InputError(ValueError):
    """A setting, argument, file or value from an environment is refused."""


class DivergedError(ArithmeticError):
    """A loss or gradient was NaN or infinite. No step was taken on it."""


class WorkerError(RuntimeError):
    """A process that runs environments ended, or failed in a way that cannot be passed on."""


class KestrelWarning(UserWarning):
    """Something that works, but is probably not what was meant."""


class StepInterrupted(BaseException):
    """Breaks into an environment that hangs, after the command has been asked to stop."""


def describe_exit(status: int) -> str:
    return f"exited with status {status}" if status >= 0 else f"died of signal {-status}"
