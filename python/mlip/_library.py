"""libmlip's C interface, as core/include/mlip declares it."""

import ctypes
from ctypes import POINTER, c_bool, c_char_p, c_double, c_int, c_int32, c_uint64, c_void_p
from pathlib import Path
from typing import Any


class MlipError(RuntimeError):
    """Bad input, a damaged file, or an absent device."""


class Error(ctypes.Structure):
    _fields_ = (("message", ctypes.c_char * 1024), ("atom", c_int32 * 2))


class Frame(ctypes.Structure):
    _fields_ = (
        ("n_atoms", c_int32),
        ("position", c_void_p),
        ("element", c_void_p),
        ("cell", c_double * 9),
        ("periodic", c_bool * 3),
    )


class Options(ctypes.Structure):
    _fields_ = (
        ("device", c_char_p),
        ("precision", c_char_p),
        ("threads", c_int),
        ("node_rank", c_int),
    )


class Result(ctypes.Structure):
    _fields_ = (
        ("energy", c_void_p),
        ("virial", c_void_p),
        ("force", c_void_p),
        ("atom_energy", c_void_p),
        ("atom_virial", c_void_p),
        ("dipole", c_void_p),
        ("centroid_virial", c_void_p),
    )


class Extras(ctypes.Structure):
    _fields_ = (
        ("grade", c_void_p),
        ("image_of", c_void_p),
        ("on_device", c_bool),
        ("stream", c_void_p),
    )


class Findings(ctypes.Structure):
    _fields_ = (("grade", c_void_p), ("features", c_void_p), ("residual", c_void_p))


class EngineInfo(ctypes.Structure):
    _fields_ = (
        ("backend", c_char_p),
        ("precision", c_char_p),
        ("threads", c_int),
        ("summary", c_char_p),
        ("halo_bytes", ctypes.c_size_t),
        ("bytes", ctypes.c_size_t),
        ("n_edges", ctypes.c_int64),
    )


class Weights(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("stack", c_int32),
        ("rows", c_int32),
        ("columns", c_int32),
        ("factor", c_double),
        ("values", POINTER(c_double)),
    )


_HANDLE, _ERROR = POINTER(c_void_p), POINTER(Error)
_SIGNATURES: dict[str, tuple[Any, ...]] = {  # the result, then the arguments
    "mlip_version": (c_char_p,),
    "mlip_atomic_number": (c_int, c_char_p),
    "mlip_element_symbol": (c_char_p, c_int),
    "mlip_model_load": (c_int, c_char_p, _HANDLE, _ERROR),
    "mlip_model_create": (c_int, c_char_p, c_uint64, _HANDLE, _ERROR),
    "mlip_model_save": (c_int, c_void_p, c_char_p, c_char_p, _ERROR),
    "mlip_model_destroy": (None, _HANDLE),
    "mlip_model_describe": (c_void_p, c_void_p),
    "mlip_model_weights": (c_bool, c_void_p, c_int, POINTER(Weights)),
    "mlip_model_set_grade": (c_int, c_void_p, c_void_p, _ERROR),
    "mlip_model_features": (c_int, c_void_p),
    "mlip_cohesive_energy": (c_double, c_int),
    "mlip_survey": (c_int, c_void_p, c_void_p, POINTER(Result), POINTER(Findings), _ERROR),
    "mlip_batch_create": (c_int, c_double, _HANDLE, _ERROR),
    "mlip_batch_destroy": (None, _HANDLE),
    "mlip_batch_clear": (None, c_void_p),
    "mlip_batch_add": (c_int, c_void_p, POINTER(Frame), _ERROR),
    "mlip_batch_system": (c_void_p, c_void_p),
    "mlip_engine_create": (c_int, c_void_p, POINTER(Options), _HANDLE, _ERROR),
    "mlip_engine_destroy": (None, _HANDLE),
    "mlip_engine_describe": (EngineInfo, c_void_p),
    "mlip_evaluate_with": (c_int, c_void_p, c_void_p, POINTER(Result), POINTER(Extras), _ERROR),
    "mlip_output_check": (c_int, c_char_p, POINTER(c_char_p), ctypes.c_size_t, c_char_p, _ERROR),
    "mlip_output_create": (c_int, c_char_p, _HANDLE, _ERROR),
    "mlip_output_write": (None, c_void_p, c_char_p, ctypes.c_size_t),
    "mlip_output_finish": (c_int, c_void_p, _ERROR),
    "mlip_output_destroy": (None, _HANDLE),
    "free": (None, c_void_p),
}

library = ctypes.CDLL(str(Path(__file__).with_name("libmlip.so")))
for _name, (_result, *_arguments) in _SIGNATURES.items():
    getattr(library, _name).restype = _result
    getattr(library, _name).argtypes = _arguments


def call(function: Any, *arguments: Any) -> None:
    """Calls a function whose last argument is an mlip_error, and raises what it reports."""
    error = Error()
    if function(*arguments, error):
        atoms = " and ".join(str(index) for index in error.atom if index >= 0)
        message = error.message.decode(errors="replace")
        raise MlipError(f"{message} (atom {atoms})" if atoms else message)


def atomic_number(symbol: str) -> int:
    """0 if it is no element."""
    return int(library.mlip_atomic_number(symbol.encode()))


def element_symbol(number: int) -> str:
    symbol = library.mlip_element_symbol(number)
    if symbol is None:
        raise MlipError(f"no element has the atomic number {number}")
    return str(symbol.decode())
