"""The modules of e3nn, as mace-torch pickles them."""

import math

import numpy as np

from mlip.importer import e3nn
from mlip.importer.checkpoint import generated_buffers
from mlip.importer.draft import SILU_GAIN
from mlip.importer.e3nn import Blocks, Irreps, irreps_of
from mlip.importer.unpickle import Record, require
from mlip.model import Array


def irreps_at(module: Record, *sides: str) -> list[Irreps]:
    return [irreps_of(module[f"irreps_{side}"]) for side in sides]


def unconverted(module: Record, package: str = "e3nn") -> Record:
    """cuEquivariance and its like put modules of their own in place of the package's."""
    is_original = module.origin.startswith(f"{package}.")
    require(is_original, f"{module.origin}; convert the model back to e3nn first")
    return module


def linear_of(module: Record) -> Blocks:
    unconverted(module).expect("Linear")
    require(not np.size(module.get("bias", ())), "a linear map with a bias")
    inputs, outputs = irreps_at(module, "in", "out")
    return e3nn.linear(module["weight"], inputs, outputs)


def by_element_of(module: Record) -> Blocks:
    unconverted(module).expect("FullyConnectedTensorProduct")
    inputs, elements, outputs = irreps_at(module, "in1", "in2", "out")
    return e3nn.linear(module["weight"], inputs, outputs, elements[0][0])


def gain_of(activation: Record) -> float:
    """Their factor on SiLU over ours."""
    name = getattr(activation["f"], "origin", "")
    require(name.lower().endswith(".silu"), f"the activation {name}")
    return float(activation["cst"]) / SILU_GAIN


def network_of(module: Record, factor: float) -> list[Array]:
    """A FullyConnectedNet, whose input is `factor` times ours."""
    layers = []
    for layer in unconverted(module).expect("FullyConnectedNet").listed():
        require(layer["var_in"] == layer["var_out"] == 1, "a network with other variances than 1")
        layers.append(layer["weight"] * factor / math.sqrt(layer["h_in"]))
        factor = gain_of(layer["act"]) if layer.get("act") else math.nan
    require(math.isnan(factor), "a network that ends with an activation")
    return layers


def paths_in(product: Record) -> list[e3nn.Path]:
    unconverted(product).expect("TensorProduct")
    inputs, harmonics, outputs = irreps_at(product, "in1", "in2", "out")
    instructions = [instruction.arguments for instruction in product["instructions"]]
    for _, _, k, mode, _, weight, *_ in instructions:
        is_usual = mode == "uvu" and math.isclose(weight**2, 2 * outputs[k][1].ell + 1)
        require(is_usual, "a convolution with another mode or normalisation than e3nn's usual")
    return e3nn.paths_of(inputs, harmonics, outputs, instructions, generated_buffers(product))
