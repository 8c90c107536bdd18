"""The shortcuts, each against the slow and obvious way."""

import dask.array
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from expr_pca.core.samples.neighbours import Geometry
from expr_pca.core.samples.placement import Grouping, place
from expr_pca.core.samples.space import GramSpace, SketchSpace, sketch


@given(st.integers(0, 999), st.sampled_from([1, 2, 4]))
def test_positions_equal_those_of_refits_without_each_subject(seed, size):
    rng = np.random.default_rng(seed)
    subjects = rng.permutation(15) // size
    points, grouping = rng.normal(size=(15, 4)), Grouping(np.arange(15) % 3, rng.normal(size=(15, 2)), subjects)
    design, position = grouping.design(), place(points, grouping).position
    for i, own in enumerate(grouping.labels):
        fit = np.linalg.lstsq(design[subjects != subjects[i]], points[subjects != subjects[i]])[0]
        other = (own + 1) % 3
        line = fit[other] - fit[own]
        np.testing.assert_allclose(position[i, other], (points[i] - design[i] @ fit) @ line / (line @ line))


@given(st.integers(0, 999))
def test_adjusted_distances_are_scaled_by_the_noise_left(seed):
    rng = np.random.default_rng(seed)
    points, kept, removed = rng.normal(size=(20, 30)), np.ones((20, 1)), rng.normal(size=(20, 2))
    trusted = np.arange(20) > 1
    estimator = np.linalg.pinv(np.hstack([kept, removed]) * trusted[:, None])[1:]
    change = np.eye(20) - removed @ estimator
    expected = cdist(change @ points, change @ points) / np.sqrt(cdist(change, change) ** 2 / 2 + np.eye(20))
    for space in (GramSpace(points @ points.T, 1), SketchSpace(points)):
        near = Geometry(space, np.ones(20)).adjusted(kept, removed, trusted).neighbours()
        np.testing.assert_allclose(near.distance, np.sort(expected, axis=1)[:, 1:7])


def test_a_sketch_keeps_distances_however_the_matrix_is_chunked():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, 2000)) + rng.normal(size=(60, 3)) @ rng.normal(size=(3, 2000))
    mean = x.mean(axis=0)
    axes, wanted = np.linalg.svd(x - mean, full_matrices=False)[2][:3].T, np.array([5, 1500])
    space, _, _ = sketch(x, mean, axes, wanted)
    chunked, _, taken = sketch(dask.array.from_array(x, chunks=(25, 700)), mean, axes, wanted)
    np.testing.assert_allclose(chunked.points, space.points, atol=1e-5)
    np.testing.assert_array_equal(taken, x[:, wanted])
    np.testing.assert_allclose(cdist(space.points, space.points), cdist(x, x) / np.sqrt(2000), rtol=0.15)
