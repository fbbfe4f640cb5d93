"""Trial lines, as `predictand.core.lines.search` defines them."""

from functools import partial

import numpy as np

from predictand.core.arrays import Array
from predictand.core.kernels.jit import kernel, reordered


@partial(reordered, error_model="numpy")
def _try(
    xy: Array, errors: Array, present: Array, angle: float, curvature: bool, weight: Array
) -> tuple[float, float, float, float, float]:
    x, y, var_x, cov, var_y = xy[0], xy[1], errors[0], errors[1], errors[2]
    cos, sin = np.cos(angle), np.sin(angle)
    cc, cs, ss = cos * cos, cos * sin, sin * sin
    whole = level = 0.0
    for i in range(len(x)):
        weight[i] = w = present[i] / (ss * var_x[i] - 2 * cs * cov[i] + cc * var_y[i])
        whole += w
        level += w * (cos * y[i] - sin * x[i])
    level /= whole
    misfit = pull = twist = stretch = middle = bend = 0.0
    for i in range(len(x)):
        residual, along = cos * y[i] - sin * x[i] - level, cos * x[i] + sin * y[i]
        scaled = residual * weight[i]
        turned = cs * (var_y[i] - var_x[i]) + (cc - ss) * cov[i]
        misfit += scaled * residual
        pull += scaled * along
        twist += scaled * scaled * turned
        stretch += scaled * scaled * (cc * var_x[i] + 2 * cs * cov[i] + ss * var_y[i])
        middle += weight[i] * (along - 2 * turned * scaled)
    middle /= whole
    for i in range(len(x) * curvature):
        scaled = (cos * y[i] - sin * x[i] - level) * weight[i]
        turned = cs * (var_y[i] - var_x[i]) + (cc - ss) * cov[i]
        bend += weight[i] * (cos * x[i] + sin * y[i] - 2 * turned * scaled - middle) ** 2
    return misfit, pull, twist, stretch, bend - stretch


@kernel
def trials(
    xy: Array, errors: Array, present: Array, cells: Array, angle: Array, curvature: bool
) -> Array:
    found, scratch = np.empty((5, len(cells))), np.empty(present.shape[1])
    for i, cell in enumerate(cells):
        trial = _try(xy[cell], errors[cell], present[cell], angle[i], curvature, scratch)
        for k in range(5):
            found[k, i] = trial[k]
    return found
