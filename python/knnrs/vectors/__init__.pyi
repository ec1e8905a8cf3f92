from .array_file import ArrayFile as ArrayFile
from .array_file import load_arrays as load_arrays
from .array_file import save_arrays as save_arrays
from .runtime import get_num_threads as get_num_threads
from .runtime import set_num_threads as set_num_threads
