"""Nequix, from a .nqx file: a line of JSON, and then its arrays in NumPy's format."""

import io
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from mlip._library import element_symbol
from mlip.importer import e3nn, gated
from mlip.importer.angular import coupling, standard_sign
from mlip.importer.draft import SILU_GAIN, Draft
from mlip.importer.e3nn import SCALAR, Blocks, Irreps, channels_of, natural
from mlip.importer.unpickle import RefusedError, require
from mlip.importer.versions import refuse_as_newer, settle
from mlip.model import Array

_THEIR_SILU_GAIN = (
    1.6765620561  # e3nn-jax finds it from a million quantiles of the normal distribution
)


@dataclass
class Stored:
    config: dict[str, Any]
    arrays: Iterator[Array]

    def take(self, *shape: int) -> Array:
        """The arrays have no names, so only their order and shapes tell them apart."""
        array = next(self.arrays, None)
        if array is None:
            raise RefusedError("the file is truncated: it has fewer arrays than its header names")
        require(
            array.shape == shape, f"an array of the shape {array.shape} in the place of {shape}"
        )
        return array.astype(float)

    def linear(self, inputs: Irreps, outputs: Irreps, *stack: int) -> Blocks:
        return {
            irrep: self.take(*stack, count, channels_of(outputs, irrep)) / math.sqrt(count)
            for count, irrep in inputs
            if channels_of(outputs, irrep)
        }


def _arrays(data: bytes) -> Iterator[Array]:
    stream = io.BytesIO(data)
    while data[stream.tell() : stream.tell() + 2].strip():  # a published file ends on a newline
        yield np.lib.format.read_array(stream, allow_pickle=False)


def read(data: bytes) -> Stored:
    header, _, rest = data.partition(b"\n")
    require(not rest.startswith(b"PK"), "Nequix's form for PyTorch; import the .nqx file")
    if not rest.startswith(b"\x93NUMPY"):
        raise RefusedError("not a checkpoint: it is JSON, with no arrays after it")
    return Stored(json.loads(header), _arrays(rest))


def _couplings(max_l: int) -> dict[str, Array]:
    """The 3j symbols, as a checkpoint of e3nn would hold them."""
    triples = np.ndindex(max_l + 1, max_l + 1, max_l + 1)
    return {
        f"_w3j_{a}_{b}_{c}": standard_sign(a, b, c) * coupling(a, b, c) / math.sqrt(2 * c + 1)
        for a, b, c in triples
        if abs(a - b) <= c <= a + b
    }


def _layer(stored: Stored, inputs: Irreps, outputs: Irreps, harmonics: Irreps) -> gated.Layer:
    config, targets = stored.config, {irrep for _, irrep in outputs}
    paths, messages = gated.convolution(
        inputs, harmonics, targets, _couplings(config["lmax"]), True
    )
    hidden = [config["radial_mlp_size"]] * config["radial_mlp_layers"]
    widths = pairwise([config["radial_basis_size"], *hidden, paths[-1].columns.stop])
    first, *others = (stored.take(*shape) for shape in widths)
    radial = [first * math.sqrt(2 / config["cutoff"]), *(each / SILU_GAIN for each in others)]
    gate_inputs = gated.gate_inputs(outputs)
    up, mix = stored.linear(inputs, inputs), stored.linear(messages, gate_inputs)
    mix = {irrep: matrix / math.sqrt(config["avg_n_neighbors"]) for irrep, matrix in mix.items()}
    stack = [len(config["atomic_numbers"])] if config["index_weights"] else []
    skip = stored.linear(inputs, gate_inputs, *stack)
    gains = {irrep: stored.take(count) for count, irrep in gate_inputs if config["layer_norm"]}
    return gated.Layer(outputs, up, radial, paths, mix, skip, gains=gains)


def _after_gate(layer: gated.Layer) -> gated.Layer:
    """A layer whose inputs have come through their SiLU, and not ours."""
    up, skip = (
        {irrep: matrix * _THEIR_SILU_GAIN / SILU_GAIN for irrep, matrix in blocks.items()}
        for blocks in (layer.up, layer.skip)
    )
    return replace(layer, up=up, skip=skip)


def convert(stored: Stored, named: str | None) -> Draft:
    config, numbers = stored.config, sorted(stored.config["atomic_numbers"])
    hidden = e3nn.irreps_of(config["hidden_irreps"])
    harmonics = [(1, natural(ell)) for ell in range(config["lmax"] + 1)]
    is_natural = [irrep for _, irrep in hidden] == [irrep for _, irrep in harmonics[: len(hidden)]]
    require(is_natural, "hidden irreps other than 0e, 1o, 2e and 3o up to lmax")
    require(config["lmax"] <= 3, "l above 3")
    references = stored.take(len(numbers)) + config["shift"]
    features = [[(len(numbers), SCALAR)], *[hidden] * (config["n_layers"] - 1), hidden[:1]]
    first, *others = (_layer(stored, *pair, harmonics) for pair in pairwise(features))
    layers = [first, *map(_after_gate, others)]
    readout = stored.linear(hidden[:1], [(1, SCALAR)])[SCALAR] * _THEIR_SILU_GAIN / SILU_GAIN
    # Some files go on with the single numbers of their header.
    if named is None and any(array.ndim for array in stored.arrays):
        raise refuse_as_newer("nequix", "the file has more arrays than its header names")

    embedding = np.eye(len(numbers))
    settings = gated.shape_of(layers, embedding, harmonics) | {
        "cutoff": config["cutoff"],
        "envelope_power": config["radial_polynomial_p"],
        "message_norm": math.sqrt(config["avg_n_neighbors"]),
        "elements": [element_symbol(z) for z in numbers],
        "reference_energies": references.tolist(),
    }
    weights = gated.weights_of(layers, settings) | {"embedding.0e": embedding}
    gated.add_readout(weights, settings, [readout], np.full(len(numbers), config["scale"]))
    return Draft(settle("nequix", None, named), settings, weights)
