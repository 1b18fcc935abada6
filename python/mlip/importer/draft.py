"""A converted model on its way to libmlip."""

from dataclasses import dataclass, replace
from typing import Any

from mlip.importer.unpickle import RefusedError
from mlip.importer.versions import Version
from mlip.model import Array, Model

SILU_GAIN = 1.6791767924  # of mlip's hidden layers; see docs/model-format.md
_BY_ELEMENT = {"elements", "reference_energies", "covalent_radii"}


def choose_head(heads: list[str], wanted: str | None) -> int:
    """Of a model's heads or tasks. Another letter case will do, where that leaves no doubt."""
    if wanted is None and len(heads) == 1:
        return 0
    alike = [head for head in heads if wanted and head.lower() == wanted.lower()]
    if wanted not in heads and len(alike) != 1:
        lack = "several heads" if wanted is None else f"no head {wanted!r}"
        raise RefusedError(f"the model has {lack}; choose one with --head: {', '.join(heads)}")
    return heads.index(wanted if wanted in heads else alike[0])


def in_layer(index: int, weights: dict[str, Array]) -> dict[str, Array]:
    return {f"layer{index}.{name}": array for name, array in weights.items()}


@dataclass
class Draft:
    """`weights` are as Model.set_weights takes them; those with three axes are by element."""

    version: Version  # of the package that wrote the checkpoint
    settings: dict[str, Any]
    weights: dict[str, Array]
    head: str | None = None
    energy_unit: str | None = "eV"  # none, if the file leaves it open

    def with_elements(self, symbols: list[str]) -> "Draft":
        known = self.settings["elements"]
        for symbol in symbols:
            if symbol not in known:
                raise RefusedError(f"the model has no element {symbol!r}, only {' '.join(known)}")
        chosen = [known.index(symbol) for symbol in dict.fromkeys(symbols)]
        keys = _BY_ELEMENT & self.settings.keys()
        lists = {key: [self.settings[key][i] for i in chosen] for key in keys}
        weights = {
            name: array[chosen] if array.ndim == 3 or name.endswith("embedding.0e") else array
            for name, array in self.weights.items()
        }
        return replace(self, settings=self.settings | lists, weights=weights)

    def in_unit(self, electron_volts: float) -> "Draft":
        """For a checkpoint whose unit of energy is that many eV."""
        settings = dict(self.settings)
        settings["energy_scale"] *= electron_volts
        references = settings["reference_energies"]
        settings["reference_energies"] = [electron_volts * energy for energy in references]
        if "zbl_constants" in settings:
            coulomb, *rest = settings["zbl_constants"]
            settings["zbl_constants"] = [electron_volts * coulomb, *rest]
        return replace(self, settings=settings)

    def build(self, **grid: Any) -> Model:
        model = Model.create(self.settings | {"smooth_tables": False} | grid)
        model.set_weights(self.weights)
        return model
