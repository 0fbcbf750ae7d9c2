"""``pytorch_fid.fid_score.calculate_frechet_distance``."""

from fastmetrics import fid
from fastmetrics.core.arrays import ArrayLike


def calculate_frechet_distance(
    mu1: ArrayLike, sigma1: ArrayLike, mu2: ArrayLike, sigma2: ArrayLike, eps: float = 1e-6
) -> float:
    """As pytorch-fid's function of this name.

    Parameters
    ----------
    mu1, sigma1, mu2, sigma2 : array
        The mean and the covariance of each set.
    eps : float, optional
        It has no effect, since singular covariances are handled exactly.

    Returns
    -------
    float
        The squared distance.

    Examples
    --------
    >>> from fastmetrics.dropin.pytorch_fid import calculate_frechet_distance
    >>> round(calculate_frechet_distance([0.0], [[1.0]], [3.0], [[4.0]]), 6)
    10.0
    """
    return fid.from_stats((mu1, sigma1), (mu2, sigma2)).value
