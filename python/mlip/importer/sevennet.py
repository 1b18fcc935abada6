"""SevenNet, from a checkpoint with its configuration and state dictionary."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlip._library import element_symbol
from mlip.importer import e3nn, gated
from mlip.importer.checkpoint import StateDict
from mlip.importer.draft import Draft, choose_head
from mlip.importer.e3nn import SCALAR, Blocks, Irrep, Irreps
from mlip.importer.unpickle import require, require_usual
from mlip.importer.versions import Version, settle
from mlip.model import Array

_REQUIRED = {
    "interaction_type": "nequip",
    "act_radial": "silu",
    "act_scalar": gated.ACTIVATIONS,
    "act_gate": gated.ACTIVATIONS,
    "use_bias_in_linear": False,
    "readout_as_fcn": False,
    "optimize_by_reduce": True,
}
_OLD_NAMES = {
    "EdgeEmbedding": "edge_embedding",
    "reducing nn input to hidden": "reduce_input_to_hidden",
    "reducing nn hidden to energy": "reduce_hidden_to_energy",
    "denumerator": "denominator",
    " ": "_",
}


def _renamed(name: str) -> str:
    for old, new in _OLD_NAMES.items():
        name = name.replace(old, new)
    return name


def _completed(config: dict[str, Any], version: Version) -> dict[str, Any]:
    """With what that release of SevenNet does where its configuration is silent."""
    lowest = 1 if version.is_from("0.9.5") else 0  # a lower limit stands for lmax
    unset = [key for key in ("lmax_edge", "lmax_node") if config.get(key, -1) < lowest]
    limits = {key: config["lmax"] for key in unset}
    return {"_normalize_sph": version.is_from("0.10")} | config | limits


def _harmonics(config: dict[str, Any]) -> Irreps:
    parity = -1 if config["is_parity"] else 1
    return [(1, Irrep(ell, parity**ell)) for ell in range(config["lmax_edge"] + 1)]


def _outputs(config: dict[str, Any], index: int, inputs: Irreps, harmonics: Irreps) -> Irreps:
    if config["irreps_manual"]:
        return e3nn.irreps_of(config["irreps_manual"][index + 1])
    if index == config["num_convolution_layer"] - 1:
        return [(config["channel"], SCALAR)]
    found = {irrep for _, _, irrep in e3nn.reachable(inputs, harmonics)}
    return [
        (config["channel"], irrep) for irrep in sorted(found) if irrep.ell <= config["lmax_node"]
    ]


def _radial(state: StateDict, prefix: str, cutoff: float) -> list[Array]:
    layers: list[Array] = []
    while f"{prefix}.layer{len(layers)}.weight" in state:
        weight = state[f"{prefix}.layer{len(layers)}.weight"]
        layers.append(weight / math.sqrt(len(weight)))
    layers[0] *= math.sqrt(2 / cutoff)  # their basis has 2 / cutoff, and ours its root
    return layers


@dataclass
class _Task:
    """A multi-task model gives some of its linear maps the one-hot task as further scalars."""

    config: dict[str, Any]
    names: list[str]  # none, in another model
    index: int

    @classmethod
    def chosen(cls, config: dict[str, Any], wanted: str | None) -> "_Task":
        tasks = config["_modal_map"] if config.get("use_modality") else {}
        require(tasks or wanted is None, "--head, since this model has only one task")
        names = sorted(tasks, key=tasks.__getitem__)
        return cls(config, names, choose_head(names, wanted) if names else 0)

    def linear(
        self, place: str, flat: Array, inputs: Irreps, outputs: Irreps
    ) -> tuple[Blocks, Array | None]:
        """The map, and the bias that this task makes."""
        count = len(self.names)
        if count < 2 or not self.config[f"use_modal_{place}"]:
            return e3nn.linear(flat, inputs, outputs), None
        blocks = e3nn.linear(flat, [*inputs, (count, SCALAR)], outputs)
        return blocks | {SCALAR: blocks[SCALAR][:-count]}, blocks[SCALAR][self.index - count]

    def by_element(self, values: Array) -> Array:
        own = values[self.index] if values.ndim == 2 else values
        return np.broadcast_to(own, len(self.config["_type_map"]))


def _layer(
    config: dict[str, Any],
    version: Version,
    state: StateDict,
    task: _Task,
    index: int,
    inputs: Irreps,
) -> gated.Layer:
    harmonics = _harmonics(config)
    outputs = _outputs(config, index, inputs, harmonics)
    is_last = index == config["num_convolution_layer"] - 1
    # Before 0.11, the radial columns are in the loop's order, and some may lead to no feature.
    is_sorted = version.is_from("0.11")
    top_l = max(irrep.ell for _, irrep in outputs) if is_sorted or is_last else config["lmax_node"]
    targets = {Irrep(ell, p) for ell in range(top_l + 1) for p in ((1,) if is_last else (1, -1))}
    stored = state.couplings(f"{index}_convolution.")
    paths, messages = gated.convolution(inputs, harmonics, targets, stored, is_sorted)
    gate_inputs, norm = gated.gate_inputs(outputs), state[f"{index}_convolution.denominator"].item()
    flat = state[f"{index}_self_interaction_2.linear.weight"]
    mix, bias = task.linear("self_inter_outro", flat, messages, gate_inputs)
    mix = {irrep: matrix / norm for irrep, matrix in mix.items()}
    own, n_elements = f"{index}_self_connection_intro", len(config["_type_map"])
    if f"{own}.linear.weight" in state:
        skip = e3nn.linear(state[f"{own}.linear.weight"], inputs, gate_inputs)
    else:
        flat = state[f"{own}.fc_tensor_product.weight"]
        skip = e3nn.linear(flat, inputs, gate_inputs, n_elements)
    flat = state[f"{index}_self_interaction_1.linear.weight"]
    up, up_bias = task.linear("self_inter_intro", flat, inputs, inputs)
    radial = _radial(state, f"{index}_convolution.weight_nn", config["cutoff"])
    return gated.Layer(outputs, up, radial, paths, mix, skip, up_bias, bias)


def _radial_settings(config: dict[str, Any], state: StateDict) -> dict[str, Any]:
    basis, envelope = config["radial_basis"]["radial_basis_name"], config["cutoff_function"]
    require(basis == "bessel", f"the radial basis {basis}")
    settings = {"cutoff": config["cutoff"], "solid_harmonics": not config["_normalize_sph"]}
    if "edge_embedding.basis_function.coeffs" in state:
        settings["frequencies"] = state["edge_embedding.basis_function.coeffs"].tolist()
    name = envelope["cutoff_function_name"]
    if name == "XPLOR":
        return settings | {"envelope": "xplor", "envelope_start": envelope["cutoff_on"]}
    require(name == "poly_cut", f"the cutoff function {name}")
    return settings | {"envelope_power": envelope.get("poly_cut_p_value", 6)}


def _from_scalars(task: _Task, place: str, flat: Array, count: int) -> tuple[Array, Array]:
    """The matrix and the bias of a map from that many scalars."""
    has_task = len(task.names) > 1 and task.config[f"use_modal_{place}"]
    width = flat.size // (count + has_task * len(task.names))
    blocks, bias = task.linear(place, flat, [(count, SCALAR)], [(width, SCALAR)])
    return blocks[SCALAR], np.zeros(width) if bias is None else bias


def convert(checkpoint: dict[str, Any], named: str | None, head: str | None) -> Draft:
    version = settle("SevenNet", checkpoint["config"].get("version"), named)
    version.require_known("the order of its radial weights changed in 0.11.0")
    config = _completed(checkpoint["config"], version)
    require_usual(config, _REQUIRED)
    is_converted = config.get("cuequivariance_config", {}).get("use")
    require(not is_converted, "cuEquivariance's layout of the weights")
    tensors = checkpoint["model_state_dict"]
    state = StateDict({_renamed(name): value for name, value in tensors.items()})
    numbers = sorted(config["_type_map"], key=config["_type_map"].get)
    task, flat = _Task.chosen(config, head), state["onehot_to_feature_x.linear.weight"]
    embedding = np.add(*_from_scalars(task, "node_embedding", flat, len(numbers)))

    layers: list[gated.Layer] = []
    for index in range(config["num_convolution_layer"]):
        inputs = layers[-1].outputs if layers else [(embedding.shape[1], SCALAR)]
        layers.append(_layer(config, version, state, task, index, inputs))
    require(len(layers[-1].outputs) == 1, "a last layer with more than scalars")

    flat = state["reduce_input_to_hidden.linear.weight"]
    first, bias = _from_scalars(task, "output_block", flat, layers[-1].outputs[0][0])
    last = state["reduce_hidden_to_energy.linear.weight"].reshape(-1, 1) / math.sqrt(len(bias))
    scales = task.by_element(state["rescale_atomic_energy.scale"])
    shifts = task.by_element(state["rescale_atomic_energy.shift"]) + scales * (bias @ last)
    settings = gated.shape_of(layers, embedding, _harmonics(config))
    settings |= _radial_settings(config, state) | {
        "message_norm": abs(state["0_convolution.denominator"].item()),
        "elements": [element_symbol(z) for z in numbers],
        "reference_energies": shifts.tolist(),
    }
    weights = gated.weights_of(layers, settings) | {"embedding.0e": embedding}
    gated.add_readout(weights, settings, [first @ last], scales)
    state.check_all_taken("output_mask")
    return Draft(version, settings, weights, task.names[task.index] if task.names else None)
