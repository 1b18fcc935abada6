"""mlip's couplings and its basis of MACE's polynomials, as docs/model-format.md defines them."""

import functools
import itertools
import math

import numpy as np
from numpy.typing import NDArray

from mlip.model import Array


def couples_to(l1: int, l2: int) -> range:
    return range(abs(l1 - l2), l1 + l2 + 1)


def _to_real(ell: int) -> NDArray[np.complex128]:
    """[real m][complex m]"""
    to_real = np.eye(2 * ell + 1, dtype=complex)
    for k in range(1, ell + 1):
        places = np.ix_([ell - k, ell + k], [ell - k, ell + k])
        to_real[places] = np.array([[1j, -1j * (-1) ** k], [1, (-1) ** k]]) / math.sqrt(2)
    return to_real


def _generators(ell: int) -> NDArray[np.complex128]:
    """Of rotations about two axes, on the real harmonics."""
    m, to_real = np.arange(-ell, ell + 1), _to_real(ell)
    raising = np.diag(np.sqrt(ell * (ell + 1) - m[:-1] * (m[:-1] + 1)), -1)
    turns = np.array([1j * np.diag(m), (raising - raising.T) / 2])
    return np.asarray(to_real.conj() @ turns @ to_real.T)


@functools.cache
def coupling(l1: int, l2: int, l3: int) -> Array:
    """C[m1][m2][m3]: the one tensor that no rotation changes, with its first entry positive."""
    a, b, c = (np.eye(2 * ell + 1) for ell in (l1, l2, l3))
    changes = [
        np.kron(np.kron(x, b), c) + np.kron(np.kron(a, y), c) + np.kron(np.kron(a, b), z)
        for x, y, z in zip(*(_generators(ell).real for ell in (l1, l2, l3)), strict=True)
    ]
    still = np.linalg.eigh(sum(change.T @ change for change in changes))[1][:, 0]
    still *= np.sign(still[np.abs(still) > 1e-9][0]) * math.sqrt(2 * l3 + 1)
    return np.asarray(still.reshape(len(a), len(b), len(c)))


@functools.cache
def standard_sign(l1: int, l2: int, l3: int) -> int:
    """Of the complex Clebsch-Gordan coefficients in the real basis, as e3nn has them from 0.5 on
    and e3nn-jax does, against `coupling`. With Condon and Shortley's phases, the coefficient of
    m1 = l1 and m3 = l3 is positive."""
    a, b, c = (_to_real(ell) * 1j**ell for ell in (l1, l2, l3))
    m2 = l2 + l3 - l1
    found = np.einsum("ijk,i,j,k", coupling(l1, l2, l3), a[:, -1], b[:, m2], c[:, -1].conj())
    return int(np.sign(found.real))


def symmetrised(tensor: Array, degree: int) -> Array:
    """Over the `degree` axes after the first."""
    rest = range(degree + 1, tensor.ndim)
    orders = list(itertools.permutations(range(1, degree + 1)))
    return np.asarray(np.mean([tensor.transpose(0, *order, *rest) for order in orders], axis=0))


def _product(factors: tuple[int, ...], middle: int, out_l: int, max_l: int) -> Array:
    l1, l2, l3 = (*factors, 0, 0)[:3]
    block = np.einsum("abk,kcm->mabc", coupling(l1, l2, middle), coupling(middle, l3, out_l))
    tensor = np.zeros((2 * out_l + 1, *[(max_l + 1) ** 2] * len(factors)))
    place = (slice(None), *(slice(ell**2, (ell + 1) ** 2) for ell in factors))
    tensor[place] = block.reshape(tensor[place].shape)
    return symmetrised(tensor, len(factors))


@functools.cache
def terms(out_l: int, degree: int, max_l: int) -> list[Array]:
    """Each has an axis of m, then an axis over all harmonics for each factor."""
    found: list[Array] = []
    for factors in itertools.combinations_with_replacement(range(max_l + 1), degree):
        l1, l2, l3 = (*factors, 0, 0)[:3]
        kept: list[Array] = []
        for middle in couples_to(l1, l2):
            if (sum(factors) + out_l) % 2 or out_l not in couples_to(middle, l3):
                continue
            tensor = _product(factors, middle, out_l, max_l)
            rank = np.linalg.matrix_rank(np.array([t.ravel() for t in (*kept, tensor)]), 1e-6)
            if rank > len(kept):
                kept.append(tensor * math.sqrt(2 * out_l + 1) / np.linalg.norm(tensor))
        found += kept
    return found
