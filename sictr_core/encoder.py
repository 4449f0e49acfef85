"""The forward pass of a BERT encoder with mean pooling, as sentence encoders use it. NumPy alone."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from data_contracts.shapes import Float, Int

Hidden = Float[np.ndarray, "text token width"]


class Bert(NamedTuple):
    """`weights` go by their names in a BertModel checkpoint, without the table of token vectors."""

    weights: Mapping[str, np.ndarray]
    layers: int
    heads: int
    epsilon: float

    def encode(self, tokens: Hidden) -> Float[np.ndarray, "text width"]:
        """From the token vectors of texts that are equally long, so that nothing needs a mask."""
        places: Int[np.ndarray, " token"] = np.arange(tokens.shape[1])
        hidden = tokens + self.weights["embeddings.position_embeddings.weight"][places]
        hidden = self._norm("embeddings", hidden + self.weights["embeddings.token_type_embeddings.weight"][0])
        for layer in (f"encoder.layer.{number}" for number in range(self.layers)):
            heard = self._linear(f"{layer}.attention.output.dense", self._attend(layer, hidden))
            hidden = self._norm(f"{layer}.attention.output", hidden + heard)
            inner = gelu(self._linear(f"{layer}.intermediate.dense", hidden))
            hidden = self._norm(f"{layer}.output", hidden + self._linear(f"{layer}.output.dense", inner))
        return hidden.mean(axis=1)

    def _attend(self, layer: str, hidden: Hidden) -> Hidden:
        texts, tokens, _ = hidden.shape
        queries, keys, values = (
            self._linear(f"{layer}.attention.self.{name}", hidden)
            .reshape(texts, tokens, self.heads, -1)
            .swapaxes(1, 2)
            for name in ("query", "key", "value")
        )
        scores = queries @ keys.swapaxes(2, 3) / np.float32(np.sqrt(keys.shape[-1]))
        scores = np.exp(scores - scores.max(axis=-1, keepdims=True))
        return (scores / scores.sum(axis=-1, keepdims=True) @ values).swapaxes(1, 2).reshape(hidden.shape)

    def _linear(self, name: str, rows: Hidden) -> Float[np.ndarray, "text token out"]:
        flat = (
            rows.reshape(-1, rows.shape[-1]) @ self.weights[f"{name}.weight"].T + self.weights[f"{name}.bias"]
        )
        return flat.reshape(*rows.shape[:2], -1)

    def _norm(self, name: str, rows: Hidden) -> Hidden:
        rows = rows - rows.mean(axis=-1, keepdims=True)
        rows /= np.sqrt(np.mean(rows * rows, axis=-1, keepdims=True) + np.float32(self.epsilon))
        return rows * self.weights[f"{name}.LayerNorm.weight"] + self.weights[f"{name}.LayerNorm.bias"]


def gelu(values: Float[np.ndarray, "*shape"]) -> Float[np.ndarray, "*shape"]:
    """By tanh, within 0.001 of the form with erf, which NumPy lacks."""
    return 0.5 * values * (1 + np.tanh(values * (0.7978846 + 0.0356774 * values * values)))
