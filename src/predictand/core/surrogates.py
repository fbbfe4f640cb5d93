"""Correlations with surrogate predictors, for many surrogates and cells at once.

A surrogate keeps the predictor's Fourier amplitudes and turns each frequency by a random phase φ.
Its product with a series y is Σₖ Re(Xₖ·conj(Yₖ)·exp(iφₖ)), so one matrix product of the phases
with the cross-spectra serves every surrogate and cell. All cells get the same phases, which keeps
the spatial correlation of the field, and of the predictor if that is a field too.
"""

import numpy as np
from scipy import fft

from predictand.core.arrays import Array, dot, reciprocal


def random_turns(samples: int, surrogates: int, rng: np.random.Generator) -> Array:
    """(surrogates, 2·frequencies) cos φ, then −sin φ."""
    phases = rng.uniform(0, 2 * np.pi, (surrogates, samples // 2 + 1))
    # A real series can only change sign at frequency zero and at the Nyquist frequency.
    real = [0, -1] if samples % 2 == 0 else [0]
    phases[:, real] = np.pi * (phases[:, real] > np.pi)
    return np.hstack([np.cos(phases), -np.sin(phases)]).astype(np.float32)


def squared_correlations(turns: Array, x: Array, y: Array, adjacent: Array, others: int) -> Array:
    """(c, surrogates) r² of y with each surrogate of x.

    `x` and `y` are (n, c) with NaN at gaps, and have had `others` columns taken out.
    `adjacent` (n − 1,) says which samples are one step from the next.
    """
    present = ~np.isnan(x + y)
    of_x, of_y = (_unit_spectrum(np.where(present, series, 0)) for series in (x, y))
    cross = of_x * of_y.conj()

    # Turning moves values into the gaps. With B = Σ ρx·ρy over lags other than 0, the variance of
    # r is (1 + B)/n for a surrogate, but (1 + B/kept)/count for x, where `kept` is the share of
    # neighbours that are present.
    n, count = len(x), present.sum(axis=0)
    kept = np.maximum(
        (present[1:] & present[:-1] & adjacent[:, None]).sum(axis=0) / np.maximum(count - 1, 1),
        1 / n,
    )
    both = n / 2 * dot(np.abs(cross), np.abs(cross))
    widening = np.where(both > 1, (1 + (both - 1) / kept) / both, 1)
    # A column taken out of both series leaves them the same hole, which turning fills. If it is
    # as persistent as they are, the hole is worth 1 + B samples.
    widening *= n * reciprocal(np.maximum(count - others * np.maximum(both, 1), count / 4))
    cross *= np.sqrt(widening, dtype=np.float32)
    r = np.vstack([cross.real, cross.imag]).T @ turns.T
    return np.square(r, out=r)


def _unit_spectrum(series: Array) -> Array:
    """One-sided Fourier coefficients whose squares add up to 1."""
    unit = series * reciprocal(np.sqrt(dot(series, series)))
    spectrum = fft.rfft(unit.astype(np.float32), axis=0, norm="ortho")
    spectrum[1 : (len(series) + 1) // 2] *= np.float32(2**0.5)
    return spectrum
