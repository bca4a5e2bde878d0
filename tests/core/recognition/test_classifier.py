import numpy as np
import pytest
from sklearn.svm import SVC

from kinopsis.core.recognition.classifier import Examples, Judge, fit_classifier
from kinopsis.core.recognition.metrics import Standardised
from kinopsis.core.recognition.support_vectors import fit_duels, margins

METRIC = Standardised(least_reach=3.0, reach_factor=2.0, least_spread=0.01)


def blobs(count, spacing, seed, features=10):
    classes = np.repeat(range(3), count)
    points = np.random.default_rng(seed).normal(size=(3 * count, features))
    points[np.arange(len(points)), classes] += spacing
    return Examples(points.astype(np.float32), classes, np.arange(len(points)) % 6)


def test_duels_meet_the_optimality_conditions_and_agree_with_libsvm():
    examples, penalty = blobs(40, 2.0, seed=0), 5.0
    points, classes = examples.descriptors.astype(float), examples.classes
    gram = np.exp(-((points[:, None] - points) ** 2).sum(axis=2) / 40)
    weights = fit_duels(gram, classes, 3, penalty)
    found = margins(gram, classes, weights)

    rivals = classes[:, None] != np.arange(3)
    own, alphas = found[np.arange(len(classes)), classes][rivals], weights[rivals]
    assert (own[alphas < penalty - 1e-9] > 0.98).all()
    assert (own[alphas > 1e-9] < 1.02).all()
    svm = SVC(C=penalty, kernel="precomputed", decision_function_shape="ovo").fit(gram, classes)
    np.testing.assert_allclose(
        found[:, [0, 0, 1], [1, 2, 2]], svm.decision_function(gram), atol=0.1
    )


@pytest.mark.parametrize("spacing", [1.0, 2.0, 4.0])
def test_confidence_is_the_chance_of_being_right(spacing):
    judge = Judge(fit_classifier(blobs(60, spacing, seed=1), 3, METRIC), METRIC)
    unseen = blobs(500, spacing, seed=2)
    chances = judge.probabilities(unseen.descriptors)
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    accuracy = np.mean(chances.argmax(axis=1) == unseen.classes)
    assert chances.max(axis=1).mean() == pytest.approx(accuracy, abs=0.07)


def test_what_is_far_from_every_example_is_unknown():
    judge = Judge(fit_classifier(blobs(20, 4.0, seed=1), 3, METRIC), METRIC)
    near, far = (blobs(20, spacing, seed=2).descriptors for spacing in (4.0, 20.0))
    assert judge.probabilities(near)[:, -1].max() < 0.1
    assert judge.probabilities(far)[:, -1].min() > 0.9


def test_thinning_spares_small_classes():
    examples = blobs(100, 1.0, seed=0)[np.r_[0:5, 100:300]]
    assert np.bincount(examples.thinned(65).classes).tolist() == [5, 30, 30]
