"""What nequip, SevenNet and Nequix share: layers of a convolution, a self-connection and a gate."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mlip.importer import e3nn
from mlip.importer.draft import in_layer
from mlip.importer.e3nn import SCALAR, Blocks, Irrep, Irreps, channels_of, named, natural
from mlip.importer.unpickle import require
from mlip.model import Array, Model

ACTIVATIONS = {"e": "silu", "o": "tanh"}  # by parity


@dataclass
class Layer:
    outputs: Irreps  # after the gate, in the checkpoint's order
    up: Blocks
    radial: list[Array]
    paths: list[e3nn.Path]
    mix: Blocks  # into the gate's input, as the self-connection is
    skip: Blocks
    up_bias: Array | None = None
    bias: Array | None = None  # of the gate's even scalars
    gains: Blocks = field(default_factory=dict)  # of each channel, after a norm


def gate_inputs(outputs: Irreps) -> Irreps:
    """A gate scalar for each channel with l > 0 follows the true scalars."""
    return e3nn.merged(outputs + [(count, SCALAR) for count, irrep in outputs if irrep.ell > 0])


def convolution(
    inputs: Irreps,
    harmonics: Irreps,
    targets: set[Irrep],
    stored: dict[str, Array],
    is_sorted: bool,
) -> tuple[list[e3nn.Path], Irreps]:
    """The paths, with their radial columns in the loop's order or by output, and the messages."""
    found = [(i, j, irrep) for i, j, irrep in e3nn.reachable(inputs, harmonics) if irrep in targets]
    order = sorted(range(len(found)), key=lambda k: found[k][2])
    messages = [(inputs[found[k][0]][0], found[k][2]) for k in order]
    columns = order if is_sorted else range(len(found))
    instructions = [(*found[k][:2], order.index(k)) for k in columns]
    return e3nn.paths_of(inputs, harmonics, messages, instructions, stored), e3nn.merged(messages)


def shape_of(layers: list[Layer], embedding: Array, harmonics: Irreps) -> dict[str, Any]:
    hidden = {entry for layer in layers for entry in layer.outputs}
    by_l = [
        max((count for count, irrep in hidden if irrep.ell == ell), default=1)
        for ell in range(1 + max(irrep.ell for _, irrep in hidden))
    ]
    has_odd_paths = any(irrep != natural(irrep.ell) for _, irrep in harmonics)
    skips_by_element = any(block.ndim == 3 for layer in layers for block in layer.skip.values())
    return e3nn.radial_shape(layers[0].radial) | {
        "architecture": "nequip",
        "layers": len(layers),
        "max_l": len(harmonics) - 1,
        "hidden_l": len(by_l) - 1,
        "channels": by_l[0],
        "channels_by_l": by_l,
        "embedding_channels": embedding.shape[1],
        "odd_paths": has_odd_paths,
        "parity": not has_odd_paths and any(irrep != natural(irrep.ell) for _, irrep in hidden),
        "up_by_element": any(block.ndim == 3 for layer in layers for block in layer.up.values()),
        "self_connection": "by_element" if skips_by_element else "shared",
        "biases": any(layer.bias is not None or layer.up_bias is not None for layer in layers),
        "rms_norm": bool(layers[0].gains),
    }


def with_gates_apart(name: str, blocks: Blocks, outputs: Irreps) -> dict[str, Array]:
    weights = named(name, blocks)
    first = channels_of(outputs, SCALAR)
    weights[f"{name}.0e"] = blocks[SCALAR][..., :first]
    for count, irrep in outputs:
        if irrep.ell > 0:
            weights[f"{name}_gate{irrep}.0e"] = blocks[SCALAR][..., first : first + count]
            first += count
    return weights


def _widened(array: Array, rows: int, columns: int) -> Array:
    """With zeros for the channels that mlip's layer has and the checkpoint's lacks."""
    array = np.atleast_2d(array)
    wide = np.zeros((*array.shape[:-2], max(rows, array.shape[-2]), max(columns, array.shape[-1])))
    wide[..., : array.shape[-2], : array.shape[-1]] = array
    return wide


def _convolution_weights(
    layer: Layer, sources: dict[Irrep, int], targets: list[Irrep], settings: dict[str, Any]
) -> dict[str, Array]:
    """For each of mlip's paths: the checkpoint's, or zeros."""
    *hidden, last = layer.radial
    require(
        last.shape[1] == layer.paths[-1].columns.stop,
        "a radial network whose outputs do not match the convolution's paths",
    )
    theirs = {(path.source, path.harmonic, path.target): path for path in layer.paths}
    inputs = [(count, irrep) for irrep, count in sources.items()]
    degrees = range(settings["max_l"] + 1)
    harmonics = [(1, Irrep(ell, 1) if settings["odd_paths"] else natural(ell)) for ell in degrees]
    absent = [
        e3nn.Path(inputs[i][1], ell, target, slice(0), slice(0), 0)
        for i, ell, target in e3nn.reachable(inputs, harmonics)
    ]
    columns: list[Array] = []
    rows: dict[Irrep, list[Array]] = {}
    for ours in e3nn.arranged(absent, sources, targets):
        path, count = (
            theirs.get((ours.source, ours.harmonic, ours.target), ours),
            sources[ours.source],
        )
        columns.append(_widened(last[:, path.columns] * path.factor, 0, count))
        if path.target in layer.mix:
            rows.setdefault(path.target, []).append(
                _widened(layer.mix[path.target][path.rows], count, 0)
            )
    weights = {f"radial{i}.0e": matrix for i, matrix in enumerate(hidden)}
    mix = {target: np.vstack(parts) for target, parts in rows.items()}
    return (
        weights
        | {"radial_out.0e": np.hstack(columns)}
        | with_gates_apart("mix", mix, layer.outputs)
    )


def _other_weights(layer: Layer) -> dict[str, Array]:
    weights = named("up", layer.up)
    if layer.skip:
        weights |= with_gates_apart("skip", layer.skip, layer.outputs)
    if layer.up_bias is not None:
        weights["up.bias"] = layer.up_bias
    if layer.bias is not None:
        biases = with_gates_apart("skip", {SCALAR: layer.bias}, layer.outputs)
        weights |= {name.replace(".0e", ".bias"): bias for name, bias in biases.items()}
    if layer.gains:
        gains = with_gates_apart("norm", layer.gains, layer.outputs)
        weights |= {k.removesuffix(".0e") if "gate" in k else k: gain for k, gain in gains.items()}
    return weights


def weights_of(layers: list[Layer], settings: dict[str, Any]) -> dict[str, Array]:
    """mlip leaves out the features that cannot reach the energy, and has all others in each layer.
    Its weights' names and shapes show which those are."""
    shapes = Model.create(settings | {"elements": ["H"], "reference_energies": [0]}).weight_shapes()
    irreps = [Irrep(ell, parity) for ell in range(settings["hidden_l"] + 1) for parity in (1, -1)]
    weights: dict[str, Array] = {}
    for i, layer in enumerate(layers):
        scope = f"layer{i}."
        own = {k.removeprefix(scope): shape for k, shape in shapes.items() if k.startswith(scope)}
        sources = {irrep: own[f"up.{irrep}"][-1] for irrep in irreps if f"up.{irrep}" in own}
        targets = [irrep for irrep in irreps if f"mix.{irrep}" in own]
        given = _convolution_weights(layer, sources, targets, settings) | _other_weights(layer)
        for name, (_, *shape) in own.items():
            if name.startswith(("up", "mix", "skip")):
                given[name] = _widened(given.get(name, np.zeros((0, 0))), *shape)
        weights |= in_layer(i, given)
    return weights


def add_readout(
    weights: dict[str, Array], settings: dict[str, Any], layers: list[Array], scales: Array
) -> None:
    """`layers` has one matrix, or a hidden one before it; `scales` has one for each element."""
    require(len(layers) <= 2, "a readout with more than one hidden layer")
    last = f"layer{settings['layers'] - 1}"
    settings["readout_width"] = layers[0].shape[1] if len(layers) > 1 else 0
    settings["energy_scale"] = float(np.abs(scales).mean())
    layers = [_widened(layers[0], settings["channels"], 0), *layers[1:]]
    weights[f"{last}.hidden.0e"], weights[f"{last}.readout.0e"] = layers[0], layers[-1]
    weights[f"{last}.scale.0e"] = scales.reshape(-1, 1, 1) / settings["energy_scale"]
