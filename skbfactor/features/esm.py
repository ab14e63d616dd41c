"""Embeddings and contacts from the ESM-2 protein language models (Lin et al. 2023)."""

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache, partial
from threading import Lock
from typing import Any

import numpy as np
import pandas as pd

from skbfactor._base.exceptions import InputError
from skbfactor._base.parameters import check_choice, check_integer, import_extra
from skbfactor.features.base import SiteFeaturizer, feature_table
from skbfactor.features.cache import CACHE
from skbfactor.features.nodes import protein_residues
from skbfactor.structure.structure import Structure

SMALLEST_MODEL = "facebook/esm2_t6_8M_UR50D"
LONGEST_WINDOW = 1022  # what ESM-2 was trained on
_LOADING = Lock()  # Transformers changes PyTorch's global state while it loads


def _network(name: str, precision: str, attention: str = "sdpa") -> tuple[Any, Any]:
    """Give a tokenizer and a network, which all threads share."""
    with _LOADING:
        return _load(name, precision, attention)


@lru_cache(maxsize=2)
def _load(name: str, precision: str, attention: str) -> tuple[Any, Any]:
    torch, transformers = (import_extra(module, "esm") for module in ("torch", "transformers"))
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        tokenizer = transformers.EsmTokenizer.from_pretrained(name)
        network = transformers.EsmModel.from_pretrained(
            name,
            add_pooling_layer=False,
            dtype=getattr(torch, precision),
            attn_implementation=attention,
            use_safetensors=True,
        )
    except (OSError, ValueError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"the ESM-2 model {name!r} could not be loaded: {cause}") from None
    finally:
        transformers.logging.set_verbosity(verbosity)
    return tokenizer, network.eval().requires_grad_(False)


def _windows(length: int, window: int) -> Iterator[tuple[slice, np.ndarray]]:
    """Cover a chain with windows that overlap by half, each weighted toward its middle."""
    window = min(window, length)
    n_windows = 1 + int(np.ceil((length - window) / (window / 2)))
    weights = np.minimum(np.arange(1, window + 1), np.arange(window, 0, -1)).astype(np.float32)
    for start in np.linspace(0, length - window, n_windows).round().astype(int).tolist():
        yield slice(start, start + window), weights


def esm_contacts(sequence: str, model: str) -> np.ndarray:
    """Give ESM-2's probability that two C-beta atoms lie within 8 angstrom, shape (L, L).

    Residues too far apart to share a window get 0.
    """
    tokenizer, network = _network(model, "float32", "eager")  # fused attention gives no maps
    total, weight = np.zeros((2, len(sequence), len(sequence)), np.float32)
    for part, weights in _windows(len(sequence), LONGEST_WINDOW // 2):
        tokens = tokenizer(sequence[part], return_tensors="pt")
        found = network.predict_contacts(tokens["input_ids"], tokens["attention_mask"])[0].numpy()
        total[part, part] += found * np.outer(weights, weights)
        weight[part, part] += np.outer(weights, weights)
    return total / np.maximum(weight, 1)


class ESMFeaturizer(SiteFeaturizer):
    """Each residue's embedding by ESM-2. Needs the `esm` extra.

    Each chain is embedded by itself, from the residues that are present. Nucleotides and ligands
    are refused as sites.

    Parameters
    ----------
    model : str
        A name on the Hugging Face hub, downloaded on first use, or a folder.
    layers : sequence of int
        Which hidden states to join; -1 is the last.
    window : int
        Longer chains are embedded in overlapping windows of this length, which are blended.
    precision : {"float32", "bfloat16"}
        bfloat16 changes the values slightly. It is faster on a processor that has instructions for
        it, and several times slower on any other.
    n_jobs : int, optional
        Cores that work on different structures.

    References
    ----------
    Lin et al. (2023), the authors of ESM-2. The model's page on the hub gives the paper.
    """

    cacheable = False  # it keeps each sequence, so that identical chains are embedded once
    workload = "compiled"

    def __init__(
        self,
        model: str = SMALLEST_MODEL,
        *,
        layers: Sequence[int] = (-1,),
        window: int = LONGEST_WINDOW,
        precision: str = "float32",
        n_jobs: int | None = None,
    ) -> None:
        self.model = model
        self.layers = layers
        self.window = window
        self.precision = precision
        self.n_jobs = n_jobs

    def check_parameters(self) -> None:
        check_integer("window", self.window, 2)
        check_choice("precision", self.precision, ("float32", "bfloat16"))
        for layer in np.atleast_1d(self.layers).tolist() or [self.layers]:
            check_integer("each of layers", layer, -1)

    def featurize(self, structure: Structure, atoms: np.ndarray) -> pd.DataFrame:
        """Give each atom its residue's hidden states, a column for each layer and unit."""
        residue = protein_residues(structure, atoms, type(self).__name__)
        layers = np.atleast_1d(self.layers).tolist()
        settings = "esm", str(self.model), self.window, self.precision
        chains = [
            np.hstack(CACHE.fetch((*settings, sequence), layers, partial(self._embed, sequence)))
            for sequence in structure.sequences
        ]
        names = _column_names(tuple(layers), chains[0].shape[1] // len(layers))
        return feature_table(np.concatenate(chains)[residue], names)

    def _embed(self, sequence: str, layers: list[int]) -> list[np.ndarray]:
        tokenizer, network = _network(str(self.model), self.precision)
        depth = network.config.num_hidden_layers
        if max(layers) > depth:
            raise ValueError(f"layers must be at most {depth} for {self.model}; got {self.layers}")
        total = np.zeros((len(layers), len(sequence), network.config.hidden_size), np.float32)
        weight = np.zeros((len(sequence), 1), np.float32)
        for part, weights in _windows(len(sequence), self.window):
            tokens = tokenizer(sequence[part], return_tensors="pt")
            states = network(tokens["input_ids"], output_hidden_states=True).hidden_states
            for sums, layer in zip(total, layers, strict=True):
                sums[part] += weights[:, None] * states[layer][0, 1:-1].float().numpy()
            weight[part, 0] += weights
        return [sums / weight for sums in total]


@cache
def _column_names(layers: tuple[int, ...], width: int) -> list[str]:
    labels = ["last" if layer == -1 else layer for layer in layers]
    return [f"esm_{label}_{unit}" for label in labels for unit in range(width)]
