import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from kinopsis.core.geometry.alignment import similarity


@pytest.mark.parametrize("flatness", [1, 0])
def test_a_known_similarity_is_recovered_even_from_a_plane(flatness):
    rng = np.random.default_rng(flatness)
    truth = np.eye(4)
    truth[:3, :3], truth[:3, 3] = 2.5 * Rotation.random(random_state=3).as_matrix(), (1, -2, 3)
    points = rng.normal(size=(20, 3)) * (1, 1, flatness)
    np.testing.assert_allclose(
        similarity(points, points @ truth[:3, :3].T + truth[:3, 3]), truth, atol=1e-9
    )
