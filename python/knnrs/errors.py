"""Errors whose message is meant for the user. Bad arguments raise ValueError or TypeError."""


class KnnrsError(Exception):
    """The base of every error that knnrs defines."""


class IndexFileError(KnnrsError, ValueError):
    """A saved index or model cannot be used."""


class CorruptFileError(IndexFileError):
    """The file is not one of ours, or has changed since it was saved."""


class TruncatedFileError(CorruptFileError):
    """The file ends early."""


class NewerVersionError(IndexFileError):
    """The file was saved by a later release of knnrs."""


class MissingExtraError(KnnrsError, ImportError):
    """A feature needs an optional dependency."""

    @classmethod
    def for_feature(cls, feature: str, extra: str) -> "MissingExtraError":
        return cls(f'{feature} needs the "{extra}" extra: run pip install ".[{extra}]" in the knnrs checkout')


class UnreadableImageError(KnnrsError, OSError, ValueError):
    """A picture cannot be decoded. `reason` is the cause, without the name of the file."""

    def __init__(self, reason: str, name: str = "") -> None:
        super().__init__(f"{name}: {reason}" if name else reason)
        self.reason = reason


class FolderUnavailableError(KnnrsError, FileNotFoundError):
    """A folder of pictures is missing, or is empty though it had pictures."""


class StoreError(KnnrsError, OSError):
    """A collection's store cannot be read or written."""
