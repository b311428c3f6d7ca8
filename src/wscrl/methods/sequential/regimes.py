"""The different things that actions do, however curved the sensors are.

Whatever is measured of a step, its mean under an action is a mixture of its means under each
intervention. So those means span as many directions as there are variables that actions replace.
"""

import numpy as np
from sklearn.cluster import KMeans

from wscrl.arrays import Integers
from wscrl.methods.sequential.gates import Gates
from wscrl.methods.sequential.innovations.components import whitening_of
from wscrl.methods.sequential.steps import Steps
from wscrl.nn.random_features import residuals

MOST_DIRECTIONS = 18  # Whose products are measured.
CURVE_FEATURES = 200
MARGIN = 1.12  # Times the largest canonical correlation that chance gives.


class Regimes:
    """Of some steps.

    Attributes:
        count: Beside that of no intervention.
    """

    def __init__(self, steps: Steps) -> None:
        white = steps @ whitening_of(steps.now)[:, -MOST_DIRECTIONS:]
        given = np.c_[white.past, white.action]
        innovations = residuals(given[None], white.now[None], CURVE_FEATURES)[0]
        predictions = white.now - white.now.mean(axis=0) - innovations
        self._followed = (predictions * innovations).sum(axis=1)
        innovations = innovations @ whitening_of(innovations)
        # Bounded, so that a few long jumps do not stand for their action.
        squares = np.square(innovations).sum(axis=1, keepdims=True)
        bounded = innovations / np.sqrt(squares + np.median(squares))
        first, second = np.triu_indices(bounded.shape[1])
        products = bounded[:, first] * bounded[:, second]
        products = (products - products.mean(axis=0)) @ whitening_of(products)
        gates = Gates(steps.action)
        means = gates.mean_of(products)
        shares, axes = np.linalg.eigh(means.T @ products / len(steps))
        chance = (np.sqrt(gates.terms) + np.sqrt(len(shares))) ** 2 / len(steps)
        self._places = means @ axes[:, shares > MARGIN**2 * chance]
        self.count = self._places.shape[1]

    def of_rows(self, most: int) -> Integers:
        """Each row's regime by its action. In number 0 the rows follow their past most closely."""
        count = 1 + min(most, self.count)
        regime = KMeans(count, n_init=5, random_state=0).fit_predict(self._places)
        followed = np.bincount(regime, self._followed) / np.bincount(regime)
        return (-followed).argsort().argsort()[regime]
