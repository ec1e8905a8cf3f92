"""DINOv2 tokens (Oquab et al.), through torch and transformers, which are the `deep` extra."""

import math
import os
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from knnrs.errors import MissingExtraError
from knnrs.features.local import Features
from knnrs.features.registry import Arrays, FeatureKind
from knnrs.images.decode import ImageSource, Picture, read_picture
from knnrs.parallel import map_ordered

# Part of the key of stored tokens: raise it when the same pixels would give others.
_VERSION = 1
_PATCH = 14
_WIDEST_ASPECT = 4
_CHANNEL_MEANS = np.array([0.485, 0.456, 0.406], np.float32)
_CHANNEL_DEVIATIONS = np.array([0.229, 0.224, 0.225], np.float32)
# Pictures of one shape are batched within a window, so that results still stream in order.
WINDOW = 32
_BATCH = 4
# torch spreads each batch over the cores itself, so callers' threads take turns.
_network_lock = threading.Lock()

_Prepared = tuple[NDArray[np.uint8], NDArray[np.float32]]


def _default_model() -> str:
    return os.environ.get("KNNRS_DINO_MODEL") or "facebook/dinov2-small"


@dataclass(frozen=True)
class Dino:
    """Extracts DINOv2 features: a float32 token per patch, and the class token as `embedding`.

    The whole picture is used, in its own proportions: about 256 patches by default, row by row. Keypoints
    are the patches' centres, shaped (n, 2).

    Attributes:
        model: a name on the Hugging Face hub, downloaded on first use, or a folder with `config.json` and
            `model.safetensors`. The default is $KNNRS_DINO_MODEL, or else facebook/dinov2-small.
        side: pictures are resized to the area of a square with this side.
    """

    model: str = field(default_factory=_default_model)
    side: int = 224

    def __post_init__(self) -> None:
        if not 2 * _PATCH <= self.side <= 1024:
            raise ValueError(f"side must be from {2 * _PATCH} to 1024 pixels, not {self.side}")
        folder = Path(self.model).expanduser()
        object.__setattr__(self, "model", str(folder.resolve() if folder.is_dir() else self.model))

    @property
    def max_pixels(self) -> int:
        """The area at which pictures are decoded."""
        return 3 * self.side**2

    @property
    def fingerprint(self) -> str:
        """Tells models apart, for caches: the name, or a folder and the sizes and times of its weights."""
        if not Path(self.model).is_dir():
            return self.model
        files = [file.stat() for file in sorted(Path(self.model).glob("*.safetensors"))]
        return f"{self.model} {[(file.st_size, file.st_mtime_ns) for file in files]}"

    @property
    def settings(self) -> dict[str, Any]:
        """All that affects the tokens, for the key that they are stored under."""
        return {"version": _VERSION, "side": self.side, "model": self.fingerprint}

    def tokens_kind(self) -> FeatureKind:
        """The stored form of all the tokens, where `DINO` has only the class token."""
        return FeatureKind(
            "dino_tokens", self.settings, self.max_pixels, lambda batch: _pack(self.many(batch)), WINDOW
        )

    def __call__(self, image: ImageSource) -> Features:
        return next(self.many([image]))

    def many(self, images: Iterable[ImageSource]) -> Iterator[Features]:
        """The features of each picture in order, decoded on all cores and run in batches."""
        prepared = map_ordered(self._prepare, images)
        while window := list(islice(prepared, WINDOW)):
            tokens = self._tokens([pixels for pixels, _ in window])
            for rows, (_, centres) in zip(tokens, window, strict=True):
                # Models with registers put them between the class token and the patches.
                yield Features(rows[-len(centres) :].copy(), centres, rows[0].copy())

    def _prepare(self, image: ImageSource) -> _Prepared:
        picture = read_picture(image, max_pixels=self.max_pixels)
        stretch = math.sqrt(min(max(picture.width / picture.height, 1 / _WIDEST_ASPECT), _WIDEST_ASPECT))
        columns, rows = round(self.side / _PATCH * stretch), round(self.side / _PATCH / stretch)
        resized = Image.fromarray(picture.pixels).resize(
            (columns * _PATCH, rows * _PATCH), Image.Resampling.BICUBIC
        )
        cells = np.stack(np.meshgrid(np.arange(columns), np.arange(rows)), axis=-1).reshape(-1, 2)
        centres = (cells + 0.5) * (picture.width / columns, picture.height / rows) - 0.5
        return np.asarray(resized), centres.astype(np.float32)

    def _tokens(self, pictures: list[NDArray[np.uint8]]) -> list[NDArray[np.float32]]:
        by_shape = defaultdict(list)
        for number, pixels in enumerate(pictures):
            by_shape[pixels.shape].append(number)
        tokens: dict[int, NDArray[np.float32]] = {}
        with _network_lock:
            network = _load(self.model)
            for numbers in by_shape.values():
                for start in range(0, len(numbers), _BATCH):
                    batch = numbers[start : start + _BATCH]
                    tokens.update(zip(batch, _run(network, [pictures[at] for at in batch]), strict=True))
        return [tokens[number] for number in range(len(pictures))]


def unpack_tokens(arrays: Arrays) -> Features:
    """The features that `Dino.tokens_kind` stored as these arrays."""
    return Features(arrays["descriptors"], arrays["keypoints"], arrays["embedding"][0])


def _pack(batch: Iterable[Features]) -> list[Arrays]:
    return [
        {
            "descriptors": one.descriptors,
            "keypoints": one.keypoints,
            "embedding": np.asarray(one.embedding)[None],
        }
        for one in batch
    ]


@cache
def _load(model: str) -> Any:
    if Path(model).is_absolute() and not Path(model, "config.json").is_file():
        raise OSError(f"cannot load the model {model}: it is no folder with a config.json")
    try:
        import torch
        import transformers
    except ImportError as error:
        raise MissingExtraError.for_feature("DINOv2", "deep") from error

    # With the instructions for it, bfloat16 is three times as fast. Without them it is slower.
    dtype = torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else torch.float32
    options = {"dtype": dtype, "use_safetensors": True, "trust_remote_code": False}
    try:
        try:
            # Once the model is on this machine, the hub is not asked again.
            with _no_progress_bars(transformers.logging):
                network = transformers.AutoModel.from_pretrained(model, local_files_only=True, **options)
        except OSError:
            network = transformers.AutoModel.from_pretrained(model, **options)
    except (OSError, ValueError) as error:
        raise OSError(f"cannot load the model {model}: {str(error).splitlines()[0]}") from error
    if not network.config.model_type.startswith("dinov2") or network.config.patch_size != _PATCH:
        raise OSError(f"cannot load the model {model}: it is no DINOv2 with patches of {_PATCH} pixels")
    return network.eval()


@contextmanager
def _no_progress_bars(logging: Any) -> Iterator[None]:
    shown = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        if shown:
            logging.enable_progress_bar()


def _run(network: Any, pictures: list[NDArray[np.uint8]]) -> NDArray[np.float32]:
    import torch

    scaled = (np.stack(pictures).astype(np.float32) / 255 - _CHANNEL_MEANS) / _CHANNEL_DEVIATIONS
    with torch.inference_mode():
        output = network(torch.from_numpy(scaled).permute(0, 3, 1, 2).to(network.dtype))
    return np.asarray(output.last_hidden_state.float().numpy())


_EXTRACTOR = Dino()


def _extract(pictures: Sequence[Picture]) -> list[Arrays]:
    return [{"embedding": arrays["embedding"]} for arrays in _pack(_EXTRACTOR.many(pictures))]


DINO = FeatureKind(
    name="dino",
    settings=_EXTRACTOR.settings,
    max_pixels=_EXTRACTOR.max_pixels,
    extract=_extract,
    batch_size=16,
)
