"""A running Dask cluster as a `concurrent.futures.Executor`."""

import logging
from collections.abc import Iterator
from concurrent.futures import CancelledError, Executor
from contextlib import contextmanager

from knnrs.errors import KnnrsError, MissingExtraError

_CONNECT_SECONDS = 10


@contextmanager
def dask_executor(address: str) -> Iterator[Executor]:
    """Connects to a scheduler whose workers have knnrs and see the same paths as this process."""
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise MissingExtraError.for_feature("--scheduler", "dask") from None

    logging.getLogger("distributed.client").setLevel(
        logging.CRITICAL
    )  # It logs a traceback for each failure.
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise KnnrsError(f"cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        try:
            if not client.nthreads():
                logging.getLogger(__name__).warning(
                    "Waiting: the scheduler at %s has no workers yet", address
                )
            # Dask would otherwise answer a task from memory, though the file may have changed since.
            yield client.get_executor(pure=False)
        except KilledWorker as error:
            raise KnnrsError("several Dask workers in turn died on one task; see their logs") from error
        except Exception as error:
            # Tasks that wait are cancelled, and Dask refuses new ones with errors of several types.
            if isinstance(error, CancelledError) or client.status != "running":
                raise KnnrsError(f"lost the Dask scheduler at {address}") from error
            raise
