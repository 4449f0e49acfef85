"""Loads a pretrained sentence encoder from a folder or the Hugging Face hub. Needs the `pretrained` extra."""

import json
from collections import defaultdict
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np

from data_contracts.errors import InputError
from data_contracts.shapes import Float
from data_contracts.threads import in_parallel, serial_blas
from sictr_core.encoder import Bert
from sictr_core.search import unit

# None of these can hold code.
FILES = ("config.json", "tokenizer.json", "model.safetensors")
_TOKEN_VECTORS = "embeddings.word_embeddings.weight"
_LONGEST, _BATCH = 128, 128


class Encoder:
    """It reads a text up to its first `_LONGEST` tokens."""

    def __init__(self, folder: Path) -> None:
        from safetensors import safe_open
        from tokenizers import Tokenizer, Truncation

        config = json.loads((folder / FILES[0]).read_bytes())
        if (kind := config.get("model_type"), config.get("hidden_act")) != ("bert", "gelu"):
            raise ValueError(f"it is of the type {kind!r}, and only BERT encoders with GELU are read")
        self._tokenizer = Tokenizer.from_file(str(folder / FILES[1])).compile()
        self._truncation = Truncation(_LONGEST)
        file = safe_open(folder / FILES[2], "np")
        names = {name.removeprefix("bert."): name for name in file.keys()}  # noqa: SIM118
        # Most of the file is this table, of which a text needs a few rows.
        self._table = file.get_slice(names.pop(_TOKEN_VECTORS))
        weights = {
            short: file.get_tensor(name).astype(np.float32, copy=False) for short, name in names.items()
        }
        sizes = (config[name] for name in ("num_hidden_layers", "num_attention_heads", "layer_norm_eps"))
        self._bert = Bert(weights, *sizes)

    def encode(self, texts: Sequence[str]) -> Float[np.ndarray, "text width"]:
        """Unit vectors."""
        encode = partial(self._tokenizer.encode, padding=None, truncation=self._truncation)
        ids = [list(encode(text.replace("_", " ")).ids) for text in texts]
        vectors = {token: self._table[token : token + 1][0] for token in {t for row in ids for t in row}}
        by_length = defaultdict(list)
        for row, tokens in enumerate(ids):
            by_length[len(tokens)].append(row)
        batches = [
            rows[at : at + _BATCH] for rows in by_length.values() for at in range(0, len(rows), _BATCH)
        ]

        def encoded(rows: list[int]) -> Float[np.ndarray, "row width"]:
            return self._bert.encode(
                np.array([[vectors[token] for token in ids[row]] for row in rows], np.float32)
            )

        with serial_blas():
            found = np.concatenate(in_parallel(encoded, batches))
        return unit(found[np.argsort(np.concatenate(batches))])


@cache
def encoder_named(name: str) -> Encoder:
    """A folder, or else a model's name on the hub, which is asked only if its cache lacks the model."""
    try:
        folder = Path(name).expanduser()
        if not folder.is_dir() and (name.startswith(("~", ".")) or folder.is_absolute()):
            raise ValueError("there is no such folder")
        encoder = Encoder(folder if folder.is_dir() else downloaded(name))
        encoder.encode(["test"])
    except ImportError as error:
        raise InputError(f"sictr.encoder needs {error.name}: pip install 'influence[pretrained]'.") from None
    except Exception as error:  # the three libraries raise plain Exceptions, among others
        reason = str(error).strip().partition("\n")[0]
        raise InputError(
            f"Cannot load sictr.encoder {name!r}: {reason}. Name a folder, or a model on the hub, that has "
            f"{', '.join(FILES)}."
        ) from None
    return encoder


def downloaded(name: str) -> Path:
    from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache

    constants.HF_HUB_DISABLE_TELEMETRY = True
    cached = [try_to_load_from_cache(name, file) for file in FILES]
    if all(isinstance(path, str) for path in cached):
        return Path(str(cached[0])).parent
    paths = [hf_hub_download(name, file) for file in FILES]
    return Path(paths[0]).parent
