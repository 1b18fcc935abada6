"""Graph-network interatomic potentials. `mlip.calculator.MLIP` is the calculator for ASE."""

from mlip._library import MlipError
from mlip.batches import Predictor, Result
from mlip.engine import Engine, Frame, Prediction
from mlip.model import Model
from mlip.training import Run, train

__all__ = [
    "Engine",
    "Frame",
    "MlipError",
    "Model",
    "Prediction",
    "Predictor",
    "Result",
    "Run",
    "train",
]
