"""Small PaiNN models of schnetpack. Release 2.1.1 made gaussian, and bessel with shared filters and
blocks; 2.0.4 and 2.2.0 made 2-0 and 2-2."""

import torch

from common import NUMBERS, REFERENCE_ENERGIES, pack, write_expected
from in_torch import arguments, train_briefly

torch.utils.data.dataloader.T_co = object  # schnetpack imports it, and PyTorch has renamed it

import schnetpack as spk  # noqa: E402

CUTOFF = 5.0


def build(name, channels=6):
    is_shared = name == "bessel"
    basis = spk.nn.BesselRBF(8, CUTOFF) if is_shared else spk.nn.GaussianRBF(20, CUTOFF, start=0.2)
    network = spk.representation.PaiNN(
        channels,
        3,
        basis,
        spk.nn.CosineCutoff(CUTOFF),
        shared_interactions=is_shared,
        shared_filters=is_shared,
    )
    offsets = spk.transform.AddOffsets("energy", add_mean=True, add_atomrefs=not is_shared)
    offsets.mean += 0.3
    offsets.atomref[NUMBERS] = torch.tensor(REFERENCE_ENERGIES)
    return spk.model.NeuralNetworkPotential(
        network,
        input_modules=[spk.atomistic.Strain(), spk.atomistic.PairwiseDistances()],
        output_modules=[
            spk.atomistic.Atomwise(channels, output_key="energy"),
            spk.atomistic.Forces(calc_stress=True),
        ],
        postprocessors=[spk.transform.CastTo64(), offsets],
    ).double()


def predict(model, atoms):
    converter = spk.interfaces.AtomsConverter(
        spk.transform.ASENeighborList(CUTOFF), dtype=torch.float64
    )
    found = model(converter(atoms))
    return found["energy"], found["forces"], found["stress"]


def make(folder, name):
    torch.set_default_dtype(torch.float32)  # schnetpack can only be built so
    model = build(name)
    torch.set_default_dtype(torch.float64)
    train_briefly(model.parameters(), lambda atoms: predict(model, atoms)[1])
    model.zero_grad(set_to_none=True)
    torch.save(model, folder / f"painn-{name}.pt")
    write_expected(folder / f"painn-{name}.json", lambda atoms: predict(model, atoms))
    pack(folder / f"painn-{name}.pt")


if __name__ == "__main__":
    folder, names = arguments()
    for name in names:
        make(folder, name)
