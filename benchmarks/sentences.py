"""Real sentence embeddings: the one-line descriptions of Debian's packages, in the ten largest sections."""

import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

_MODEL = "Xenova/all-MiniLM-L6-v2"  # the ONNX form of sentence-transformers' model
_CLASSES = 10
_ROWS_OF_A_CLASS = 1000
_SAVED = Path(tempfile.gettempdir()) / "hullgap-benchmark-sentences.npz"


def sentences():
    """Return unit rows of 384 columns in a random order, and their sections."""
    if not _SAVED.exists():
        texts, sections = zip(*_descriptions(), strict=True)
        np.savez(_SAVED, X=_embedded(texts), y=np.unique(sections, return_inverse=True)[1])
    with np.load(_SAVED) as saved:
        return saved["X"].astype(np.float64), saved["y"]


def _descriptions():
    listing = subprocess.run(["apt-cache", "dumpavail"], capture_output=True, text=True, check=True).stdout
    section_of = {}
    for package in listing.split("\n\n"):
        fields = dict(re.findall(r"^(Description|Section)(?:-en)?: (.*)", package, re.MULTILINE))
        if len(fields) == 2:
            section_of[fields["Description"]] = fields["Section"]
    random, chosen = np.random.default_rng(0), []
    for section, _ in Counter(section_of.values()).most_common(_CLASSES):
        own = sorted(text for text, its in section_of.items() if its == section)
        chosen += [(own[place], section) for place in random.permutation(len(own))[:_ROWS_OF_A_CLASS]]
    return [chosen[place] for place in random.permutation(len(chosen))]


def _embedded(texts):
    from huggingface_hub import hf_hub_download
    from onnxruntime import InferenceSession
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(_MODEL, "tokenizer.json"))
    session = InferenceSession(hf_hub_download(_MODEL, "onnx/model.onnx"))
    means = []
    for text in texts:
        tokens = np.trim_zeros(np.array(tokenizer.encode(text).ids), "b")[None]  # zero is the padding
        inputs = {"input_ids": tokens, "attention_mask": np.ones_like(tokens), "token_type_ids": np.zeros_like(tokens)}
        means.append(session.run(None, inputs)[0][0].mean(axis=0))
    return means / np.linalg.norm(means, axis=1, keepdims=True)
