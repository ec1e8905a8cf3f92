"""Embeddings of Debian's package descriptions. Making them needs the `deep` extra; reading them does not."""

import re
from collections.abc import Iterator

import numpy as np

from benchmarks.harness import cache_folder, data_folder

_SENTENCE_END = re.compile(r"(?<=[a-z)][.!?]) (?=[A-Z])")
_WORDS = range(3, 33)
_BATCH = 128


def minilm(rows: int = 110_000, queries: int = 10_000) -> tuple[np.ndarray, np.ndarray]:
    """384 columns, of summaries and of the sentences below them."""
    texts = (text for summary, sentences in _descriptions() for text in (summary, *sentences))
    return _embedded("all-MiniLM-L6-v2", texts, rows, queries)


def mpnet(rows: int = 50_000, queries: int = 5000) -> tuple[np.ndarray, np.ndarray]:
    """768 columns, of the one-line summaries."""
    return _embedded("all-mpnet-base-v2", (summary for summary, _ in _descriptions()), rows, queries)


def _descriptions() -> Iterator[tuple[str, list[str]]]:
    text = (data_folder("debian-descriptions") / "Translation-en").read_text()
    for record in text.split("\n\n"):
        summary, _, body = record.partition("Description-en: ")[2].partition("\n")
        paragraphs = (" ".join(each.split()) for each in body.split("\n .\n"))
        yield summary, [sentence for each in paragraphs for sentence in _SENTENCE_END.split(each)]


def _embedded(model: str, texts: Iterator[str], rows: int, queries: int) -> tuple[np.ndarray, np.ndarray]:
    """Unit-length float32 rows and queries, of different texts in random order."""
    saved = cache_folder() / f"{model}-{rows + queries}.npy"
    if not saved.exists():
        distinct = sorted({text.lower() for text in texts if len(text.split()) in _WORDS})
        chosen = np.random.default_rng(0).choice(len(distinct), rows + queries, replace=False)
        np.save(saved, _mean_tokens(f"sentence-transformers/{model}", [distinct[n] for n in chosen]))
    embeddings = np.load(saved)
    return embeddings[:rows], embeddings[rows:]


def _mean_tokens(model: str, texts: list[str]) -> np.ndarray:
    import torch
    from transformers import AutoModel, AutoTokenizer

    tokenizer, network = AutoTokenizer.from_pretrained(model), AutoModel.from_pretrained(model)
    if torch.cpu.get_capabilities().get("avx512_bf16"):  # It is twice as fast there, and slower elsewhere.
        network = network.to(torch.bfloat16)
    tokens = tokenizer(texts, truncation=True, max_length=64)["input_ids"]
    lengths = np.array([len(each) for each in tokens])
    means = np.empty((len(texts), network.config.hidden_size), np.float32)
    with torch.inference_mode():
        for length in np.unique(lengths):  # Texts of one length need no padding.
            numbers = np.flatnonzero(lengths == length)
            for batch in np.array_split(numbers, -(-len(numbers) // _BATCH)):
                states = network(torch.tensor([tokens[n] for n in batch])).last_hidden_state
                means[batch] = states.float().mean(dim=1).numpy()
    return means / np.linalg.norm(means, axis=1, keepdims=True)
