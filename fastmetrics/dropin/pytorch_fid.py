"""``pytorch_fid.fid_score.calculate_frechet_distance``."""

from fastmetrics import fid
from fastmetrics.core.arrays import ArrayLike


def calculate_frechet_distance(
    mu1: ArrayLike, sigma1: ArrayLike, mu2: ArrayLike, sigma2: ArrayLike, eps: float = 1e-6
) -> float:
    """The squared distance. `eps` is not needed, since singular covariances are handled exactly."""
    return fid.from_stats((mu1, sigma1), (mu2, sigma2)).value
