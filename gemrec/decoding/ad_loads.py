"""From an ad load to the α and the cost of an ad that give it, as the screens step measured it."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class AdLoads:
    """Every array is sorted. Between the measured points, values are interpolated."""

    alphas: np.ndarray
    first_positions: np.ndarray
    costs: np.ndarray
    ads: np.ndarray  # [alphas, first positions, costs, n]: the mean ads in the top n + 1 places
    loads: np.ndarray
    chosen_alphas: np.ndarray  # for each of `loads`

    def alpha_for(self, load: float) -> float:
        return float(np.interp(load, self.loads, self.chosen_alphas))

    def cost_for(self, load: float, alpha: float, n: int, first_position: int) -> float:
        """A load that is out of reach gets the nearest cost. Places past the table count no ad."""
        ads = self.ads[..., min(n, self.ads.shape[-1]) - 1]
        ads = _between(np.log(alpha), np.log(self.alphas), ads)
        ads = _between(first_position, self.first_positions, ads)
        return float(np.exp(np.interp(-load * n, -ads, np.log(self.costs))))


def _between(x: float, points: np.ndarray, values: np.ndarray) -> np.ndarray:
    """`np.interp` along the first axis."""
    below, share = divmod(float(np.interp(x, points, np.arange(len(points)))), 1)
    return (1 - share) * values[int(below)] + share * values[min(int(below) + 1, len(points) - 1)]
