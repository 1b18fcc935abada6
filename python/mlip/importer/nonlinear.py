"""The interaction block of MACE-MH-1."""

from typing import Any

import numpy as np

from mlip.importer import e3nn
from mlip.importer.draft import SILU_GAIN
from mlip.importer.e3nn import SCALAR, named
from mlip.importer.gated import with_gates_apart
from mlip.importer.modules import irreps_at, linear_of
from mlip.importer.unpickle import Record, require
from mlip.model import Array

BLOCK = "RealAgnosticResidualNonLinearInteractionBlock"


def _parts(network: Record) -> list[Record]:
    """Linear, LayerNorm and SiLU in turn, and a last Linear."""
    parts: list[Record] = network.expect("RadialMLP")["net"].listed()
    usual = ["Linear", "LayerNorm", "SiLU"] * (len(parts) // 3) + ["Linear"]
    require([part.kind for part in parts] == usual, "a radial network of other layers")
    require(all(part["eps"] == 1e-5 for part in parts[1::3]), "a LayerNorm with another epsilon")
    return parts


def _first_layer(block: Record, stem: str, matrix: Array, bias: Array) -> dict[str, Array]:
    """Its inputs are the basis, the sender's embedding and the receiver's."""
    sender, receiver = (
        linear_of(block[f"{end}_embedding"])[SCALAR] for end in ("source", "target")
    )
    width = sender.shape[1]
    return {
        f"{stem}0.0e": matrix[: -2 * width],
        f"{stem}0.sender_embedding.0e": sender @ matrix[-2 * width : -width] + bias,
        f"{stem}0.receiver_embedding.0e": receiver @ matrix[-width:],
    }


def _pair_network(
    block: Record, network: Record, stem: str, basis_factor: float
) -> tuple[dict[str, Array], Array]:
    """The hidden layers' weights, and the last layer with its bias as one more row."""
    *parts, last = _parts(network)
    weights: dict[str, Array] = {}
    for i, (linear, norm) in enumerate(zip(parts[::3], parts[1::3], strict=True)):
        matrix, bias = linear["weight"].T, linear["bias"]
        matrix, bias = matrix - matrix.mean(axis=1, keepdims=True), bias - bias.mean()
        if i == 0:
            weights |= _first_layer(block, stem, matrix, bias)
        else:
            weights |= {f"{stem}{i}.0e": matrix / SILU_GAIN, f"{stem}{i}.bias": bias}
        weights |= {f"{stem}{i}.gain": norm["weight"], f"{stem}{i}.shift": norm["bias"]}
    weights[f"{stem}0.0e"] = weights[f"{stem}0.0e"] * basis_factor
    return weights, np.vstack([last["weight"].T / SILU_GAIN, last["bias"]])


def _gate_gains(gate: Record) -> tuple[float, float]:
    """Their factors on the scalars' SiLU and on the gates' sigmoid, over ours."""
    if gate.expect("Gate", "GatedEquivariantBlock").kind == "Gate":
        acts = [gate[side]["acts"].listed()[:1] for side in ("act_scalars", "act_gates")]
        found = [(act["f"], act["cst"]) for side in acts for act in side]
    else:
        sides = [side for side in ("scalar", "gate") if gate.get(f"_act_{side}")]
        found = [(gate[f"_act_{side}"], gate[f"_{side}_cst"]) for side in sides]
    for (function, _), usual in zip(found, (".silu", ".sigmoid"), strict=False):
        require(function.origin.endswith(usual), f"the activation {function.origin}")
    return found[0][1] / SILU_GAIN, found[-1][1]


def interaction(block: Record, paths: list[e3nn.Path], basis_factor: float) -> dict[str, Array]:
    weights, last = _pair_network(block, block["conv_tp_weights"], "radial", basis_factor)
    hidden, density = _pair_network(block, block["density_fn"], "density", basis_factor)
    alpha, beta = block["alpha"].item(), block["beta"].item()
    weights |= hidden | e3nn.radial_weights([last], paths)
    weights |= {
        "density_out.0e": density[:-1],
        "density_out.bias": density[-1],
        "density_weight": np.array([beta / alpha]),
    }
    (outputs,) = irreps_at(block["linear_2"], "in")
    messages = e3nn.message_weights(linear_of(block["linear_1"]), paths)
    weights |= with_gates_apart("mix", {k: mix / alpha for k, mix in messages.items()}, outputs)
    weights |= with_gates_apart("own", linear_of(block["linear_res"]), outputs)
    gains, after = _gate_gains(block["equivariant_nonlin"]), linear_of(block["linear_2"])
    return weights | named("gated", {k: m * gains[k != SCALAR] for k, m in after.items()})


def shape(blocks: list[Record], channels: int) -> dict[str, Any]:
    edge_channels = []
    for block in blocks:
        require(block.kind == BLOCK, f"{block.kind} in a model with {BLOCK}")
        inputs, sent = irreps_at(block["linear_up"], "in", "out")
        kinds = [[irrep for _, irrep in irreps] for irreps in (inputs, sent)]
        is_usual = kinds[0] == kinds[1] and len({count for count, _ in sent}) == 1
        require(is_usual, "edge_irreps other than the same number of each hidden irrep")
        (outputs,) = irreps_at(block["linear_2"], "in")
        require(all(count == channels for count, _ in outputs), "a gate of another width")
        edge_channels.append(sent[0][0])
    hidden, last = _pair_network(blocks[0], blocks[0]["conv_tp_weights"], "radial", 1)
    layers = [hidden[name] for name in hidden if name.count(".") == 1 and name.endswith(".0e")]
    return e3nn.radial_shape([*layers, last]) | {
        "nonlinear": True,
        "density": True,
        "edge_channels": edge_channels,
        "message_norm": abs(blocks[0]["alpha"].item()),
    }
