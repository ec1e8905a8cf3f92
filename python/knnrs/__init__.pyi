from . import evaluate as evaluate
from ._core import __version__ as __version__
from .errors import CorruptFileError as CorruptFileError
from .errors import IndexFileError as IndexFileError
from .errors import KnnrsError as KnnrsError
from .errors import MissingExtraError as MissingExtraError
from .errors import NewerVersionError as NewerVersionError
from .errors import TruncatedFileError as TruncatedFileError
