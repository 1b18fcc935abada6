"""MACE, from a model that mace-torch pickled whole."""

import math
from typing import Any

import numpy as np

from mlip._library import element_symbol
from mlip.importer import e3nn, nonlinear
from mlip.importer.angular import symmetrised, terms
from mlip.importer.draft import Draft, choose_head, in_layer
from mlip.importer.e3nn import SCALAR, irreps_of, named, natural
from mlip.importer.modules import (
    by_element_of,
    gain_of,
    linear_of,
    network_of,
    paths_in,
    unconverted,
)
from mlip.importer.unpickle import Record, require
from mlip.importer.versions import Version
from mlip.model import Array

_PARTS = {
    "node_embedding",
    "radial_embedding",
    "pair_repulsion_fn",
    "spherical_harmonics",
    "atomic_energies_fn",
    "interactions",
    "products",
    "readouts",
    "scale_shift",
}
_PLAIN = ("RealAgnosticInteractionBlock", "RealAgnosticDensityInteractionBlock")
_RESIDUAL = ("RealAgnosticResidualInteractionBlock", "RealAgnosticDensityResidualInteractionBlock")
_ZBL_DECAYS = (3.2, 0.9423, 0.4028, 0.2016)


def _radial_settings(embedding: Record, cutoff: float) -> dict[str, Any]:
    basis = embedding["bessel_fn"].expect("BesselBasis", "GaussianBasis")
    envelope = embedding["cutoff_fn"].expect("PolynomialCutoff")
    require(envelope["r_max"] == cutoff, "an envelope that does not end at the cutoff")
    settings = {
        "envelope_power": envelope["p"].item(),
        "envelope_after": not embedding.get("apply_cutoff", True),
    }
    if basis.kind == "BesselBasis":
        settings["frequencies"] = basis["bessel_weights"].tolist()
    else:
        centres = basis["gaussian_weights"].tolist()
        widths = [math.sqrt(-0.5 / basis["coeff"])] * len(centres)
        settings |= {"radial_type": "gaussian", "centres": centres, "widths": widths}
    if transform := embedding.get("distance_transform"):
        is_agnesi = transform.expect("AgnesiTransform", "SoftTransform").kind == "AgnesiTransform"
        require(
            is_agnesi or transform.get("alpha") is not None,
            "the Soft transform of mace-torch before 0.3.10, which is another function",
        )
        settings["transform"], names = ("agnesi", "aqp") if is_agnesi else ("soft", ["alpha"])
        settings["transform_constants"] = [transform[name].item() for name in names]
    return settings


def _core_settings(model: Record, scale: float) -> dict[str, Any]:
    """ZBL, which MACE puts inside the scale, and the radii that it shares with a transform."""
    zbl, numbers = model.get("pair_repulsion_fn"), model["atomic_numbers"]
    transform = model["radial_embedding"].get("distance_transform")
    radii = [part["covalent_radii"][numbers].tolist() for part in (zbl, transform) if part]
    require(all(each == radii[0] for each in radii), "other radii in ZBL than in the transform")
    settings: dict[str, Any] = {"covalent_radii": radii[0]} if radii else {}
    if zbl:
        length, exponent = 0.529 * zbl.expect("ZBLBasis")["a_prefactor"].item(), zbl["a_exp"].item()
        settings |= {
            "zbl": True,
            "zbl_power": zbl["p"].item(),
            "zbl_reach": "radii",
            "zbl_constants": [14.3996 * scale, length, exponent, *zbl["c"].tolist(), *_ZBL_DECAYS],
        }
    return settings


def _coefficients(contraction: Record, out_l: int, degree: int, max_l: int) -> Array:
    """Their polynomials of one degree in our basis: [element][term][channel]."""
    top, ours = contraction["correlation"], terms(out_l, degree, max_l)
    n_elements, _, channels = contraction["weights_max"].shape
    if degree > top:
        return np.zeros((n_elements, len(ours), channels))
    lower = str(top - 1 - degree)  # the degrees below the top are listed downwards
    weights = contraction["weights_max"] if degree == top else contraction["weights"][lower]
    shape = (2 * out_l + 1, *[(max_l + 1) ** 2] * degree, weights.shape[1])
    stored = contraction[f"U_matrix_{degree}"].reshape(shape)
    theirs = symmetrised(stored, degree).reshape(-1, shape[-1])
    basis = np.array(ours).reshape(len(ours), len(theirs)).T
    shares = np.linalg.lstsq(basis, theirs, rcond=None)[0]
    fits = np.allclose(basis @ shares, theirs, 0, 1e-6)  # single precision leaves 1e-7
    require(fits, "polynomials that are not equivariant in e3nn's basis")
    return np.asarray(shares @ weights)


def _contraction(product: Record, settings: dict[str, Any]) -> Array:
    parts = [
        _coefficients(contraction, out_l, degree, settings["max_l"])
        for out_l, contraction in enumerate(_contractions(product))
        for degree in range(1, settings["correlation"] + 1)
    ]
    weights = np.concatenate(parts, axis=1)
    return weights[0] if len(weights) == 1 else weights  # one for all elements


def _contractions(product: Record) -> list[Record]:
    wrapper = product.expect("EquivariantProductBasisBlock")["symmetric_contractions"]
    contractions: Record = unconverted(wrapper, "mace")["contractions"]
    return contractions.listed()


def _interaction(
    block: Record, paths: list[e3nn.Path], settings: dict[str, Any], basis_factor: float
) -> dict[str, Array]:
    weights = e3nn.radial_weights(network_of(block["conv_tp_weights"], basis_factor), paths)
    # A block without a density is one whose density is zero.
    density, norm = np.zeros((settings["radial_basis"], 1)), 1.0
    if "Density" in block.kind:
        (density,) = network_of(block["density_fn"], basis_factor)
    else:
        norm = float(block["avg_num_neighbors"])
    messages = e3nn.message_weights(linear_of(block["linear"]), paths)
    mix = {irrep: matrix / norm for irrep, matrix in messages.items()}
    return weights | named("mix", mix) | {"density.0e": density}


def _layer(
    block: Record, product: Record, settings: dict[str, Any], basis_factor: float
) -> dict[str, Array]:
    up, update = linear_of(block["linear_up"]), linear_of(product["linear"])
    top_l = settings["max_l"] if settings["correlation"] > 1 else max(update).ell
    targets = [natural(ell) for ell in range(top_l + 1)]
    paths = e3nn.arranged(paths_in(block["conv_tp"]), up, targets)
    if block.kind == nonlinear.BLOCK:
        weights, skip = (
            nonlinear.interaction(block, paths, basis_factor),
            linear_of(block["skip_tp"]),
        )
    else:
        weights = _interaction(block, paths, settings, basis_factor)
        skip = by_element_of(block["skip_tp"])
    if block.kind not in _PLAIN and not product["use_sc"]:
        skip = {irrep: np.zeros_like(matrix) for irrep, matrix in skip.items()}
    for name, blocks in (("up", up), ("skip", skip), ("update", update)):
        weights |= named(name, blocks)
    return weights | {"contract": _contraction(product, settings)}


def _readout(block: Record, head: int, n_heads: int) -> dict[str, Array]:
    if block.expect("LinearReadoutBlock", "NonLinearReadoutBlock").kind == "LinearReadoutBlock":
        return {"readout.0e": linear_of(block["linear"])[SCALAR][:, [head]]}
    hidden, last = linear_of(block["linear_1"])[SCALAR], linear_of(block["linear_2"])[SCALAR]
    own = np.split(np.arange(len(last)), block.get("num_heads", 1))[head if n_heads > 1 else 0]
    (activation,) = block["non_linearity"]["acts"].listed()
    return {"hidden.0e": hidden[:, own], "readout.0e": last[own][:, [head]] * gain_of(activation)}


def _block_shape(blocks: list[Record], channels: int) -> dict[str, Any]:
    if any(block.kind == nonlinear.BLOCK for block in blocks):
        return nonlinear.shape(blocks, channels)
    for block in blocks[1:]:
        require(block.kind in _RESIDUAL, f"{block.kind} after the first layer")
    for block in blocks:
        sent = irreps_of(block["linear_up"]["irreps_out"])
        require(all(count == channels for count, _ in sent), "edge_irreps")
    return e3nn.radial_shape(network_of(blocks[0]["conv_tp_weights"], 1)) | {
        "first_block": "plain" if blocks[0].kind in _PLAIN else "residual",
        "density": any("Density" in block.kind for block in blocks),
        # It only sets the size of the stored weights, and so how fast they are fine-tuned.
        "message_norm": 1 if "Density" in blocks[0].kind else float(blocks[0]["avg_num_neighbors"]),
    }


def _shape(model: Record) -> dict[str, Any]:
    blocks = model["interactions"].listed(*_PLAIN, *_RESIDUAL, nonlinear.BLOCK)
    products = model["products"].listed()
    harmonics = model["spherical_harmonics"].expect("SphericalHarmonics")
    require(
        harmonics["normalize"] and harmonics["normalization"] == "component",
        "harmonics with another normalisation",
    )
    degrees = irreps_of(harmonics["irreps_out"])
    require(degrees == [(1, natural(ell)) for ell in range(len(degrees))], "use_so3")
    hidden = irreps_of(products[0]["linear"]["irreps_out"])
    channels = hidden[0][0]
    require(
        hidden == [(channels, natural(ell)) for ell in range(len(hidden))],
        "hidden irreps other than the same number each of 0e, 1o and 2e",
    )
    require(len(_contractions(products[-1])) == 1, "keep_last_layer_irreps")
    return _block_shape(blocks, channels) | {
        "channels": channels,
        "layers": len(blocks),
        "hidden_l": len(hidden) - 1,
        "max_l": len(degrees) - 1,
        "correlation": max(_contractions(product)[0]["correlation"] for product in products),
    }


def convert(model: Record, head_name: str | None) -> Draft:
    model.expect("MACE", "ScaleShiftMACE")
    for name, part in model.children.items():
        require(name in _PARTS, f"{name} ({part.kind})")
    heads = list(model.get("heads") or ["Default"])
    head = choose_head(heads, head_name)
    scale, shift = 1.0, 0.0
    if model.kind == "ScaleShiftMACE":
        scale = np.broadcast_to(model["scale_shift"]["scale"], len(heads))[head].item()
        shift = np.broadcast_to(model["scale_shift"]["shift"], len(heads))[head].item()
    cutoff = model["r_max"].item()
    settings = _shape(model) | _radial_settings(model["radial_embedding"], cutoff)
    settings |= _core_settings(model, scale)
    references = np.atleast_2d(model["atomic_energies_fn"]["atomic_energies"])[head]
    settings |= {
        "cutoff": cutoff,
        "energy_scale": scale,
        "elements": [element_symbol(z) for z in model["atomic_numbers"].tolist()],
        "reference_energies": (references + shift).tolist(),
    }

    prefactor = model["radial_embedding"]["bessel_fn"].get("prefactor")
    basis_factor = 1 if prefactor is None else prefactor.item() / math.sqrt(2 / cutoff)
    readouts = [_readout(block, head, len(heads)) for block in model["readouts"].listed()]
    last = readouts[-1]
    settings["readout_width"] = len(last["readout.0e"]) if "hidden.0e" in last else 0
    unread = {"readout.0e": np.zeros((settings["channels"], 1))}
    readouts = [unread] * (settings["layers"] - len(readouts)) + readouts
    weights = {"embedding.0e": linear_of(model["node_embedding"]["linear"])[SCALAR]}
    layers = zip(model["interactions"].listed(), model["products"].listed(), readouts, strict=True)
    for i, (block, product, readout) in enumerate(layers):
        weights |= in_layer(i, _layer(block, product, settings, basis_factor) | readout)
    return Draft(Version("mace-torch"), settings, weights, heads[head] if len(heads) > 1 else None)
