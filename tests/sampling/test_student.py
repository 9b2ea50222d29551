import pytest
from scipy.special import stdtrit

from warpmill.sampling.student import t_quantile


@pytest.mark.parametrize("confidence", [2**-39, 0.01, 0.5, 0.95, 0.999, 1 - 2**-39])
@pytest.mark.parametrize("freedom", [1, 1.37, 2, 9.5, 80, 1e6, 1e20])
def test_the_quantile_is_scipys(freedom, confidence):
    expected = stdtrit(freedom, (1 + confidence) / 2)
    assert t_quantile(freedom, confidence) == pytest.approx(expected, rel=2e-6, abs=1e-12)
