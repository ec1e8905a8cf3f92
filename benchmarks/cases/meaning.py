"""DINOv2 extraction beside transformers as it is usually called. Needs the `deep` extra."""

from PIL import Image

import knnrs
from benchmarks.harness import case, data_folder, race
from knnrs.evaluate import read_holidays


@case
def dino() -> None:
    """Tokens of 32 Holidays photos from their files, against transformers' processor and float32 model."""
    import torch
    from transformers import AutoModel, BitImageProcessorPil

    paths, extractor = read_holidays(data_folder("holidays")).paths[:32], knnrs.Dino()
    processor = BitImageProcessorPil.from_pretrained(extractor.model)
    network = AutoModel.from_pretrained(extractor.model)

    @torch.inference_mode()
    def plain() -> None:
        for start in range(0, len(paths), 8):
            network(**processor([Image.open(path) for path in paths[start : start + 8]], return_tensors="pt"))

    race("32 photos", lambda: list(extractor.many(paths)), {"transformers": plain}, budget=5)
