"""One linear SCM behind a rotation, with one of the theorem's assumptions broken (section B)."""

import numpy as np
from scipy.stats import special_ortho_group

from wscrl.arrays import Floats, Integers
from wscrl.config.datasets import VARIABLES, LimitsSpec
from wscrl.data.datasets.scm import LatentCausalModel, LatentPairs

# A diamond, in causal order.
EDGES = [(0, 1), (0, 2), (1, 3), (2, 3)]
WEIGHTS = (0.5, 0.8)
# The order in which variables lose their interventions, or become circles, levels or vectors.
AFFECTED = [1, 3, 2, 0]
CONFOUNDED = [1, 2]
# Both have unit variance, and the cuts make the levels of a standard Gaussian equally likely.
LEVELS = np.array([-1, 0, 1]) * 1.5**0.5
CUTS = (-0.43, 0.43)


class LimitsModel(LatentCausalModel):
    """z_j = Σ_i w_ij z_i + ε_j where nothing is broken.

    A vector-valued variable's second component is a further column, after the first n.
    """

    def __init__(self, spec: LimitsSpec, rng: np.random.Generator) -> None:
        self.spec = spec
        self.observation_noise = self.degree("noisy")
        self.adjacency = np.zeros((VARIABLES, VARIABLES), dtype=bool)
        self.adjacency[tuple(zip(*EDGES, strict=True))] = True
        self.circular = AFFECTED[: int(self.degree("circular"))]
        self.discrete = AFFECTED[: int(self.degree("discrete"))]
        self.variable_of = [*range(VARIABLES), *AFFECTED[: int(self.degree("vector"))]]
        columns = len(self.variable_of)
        # Drawn at full size, so that every dataset has the same weights.
        shape = (2 * VARIABLES, 2 * VARIABLES)
        weights = (rng.uniform(*WEIGHTS, shape) * rng.choice([-1, 1], shape))[:columns, :columns]
        self.weights = weights * self.adjacency[np.ix_(self.variable_of, self.variable_of)]
        self.rotation: Floats = special_ortho_group.rvs(
            columns + len(self.circular), random_state=rng
        )

    def degree(self, assumption: str) -> float:
        return self.spec.degree if assumption == self.spec.assumption else 0

    def mechanism(self, variable: int, noise: Floats, z: Floats) -> Floats:
        """`noise` is (samples, 2). Its second column enters only if the parents turn it in."""
        effect = self._effect(variable, z)
        turn = self.degree("noninvertible") * effect
        return self._confined(
            variable, effect + np.cos(turn) * noise[:, 0] + np.sin(turn) * noise[:, 1]
        )

    def sample_pairs(self, count: int, rng: np.random.Generator) -> LatentPairs:
        columns = len(self.variable_of)
        noise, fresh = rng.standard_normal((2, count, columns, 2))
        confounder = rng.standard_normal((count, 1, 1))
        share = self.degree("confounded")
        noise[:, CONFOUNDED] = (1 - share) ** 0.5 * noise[:, CONFOUNDED] + share**0.5 * confounder
        drift = self.degree("unshared")
        noise_after = (1 - drift**2) ** 0.5 * noise + drift * fresh
        target, second = self._targets(count, rng)
        new = rng.standard_normal((count, columns))
        new[:, self.circular] = rng.uniform(-np.pi, np.pi, (count, len(self.circular)))
        z, z_after = np.zeros((2, count, columns))
        for i in np.argsort(self.variable_of, kind="stable").tolist():
            z[:, i] = self.mechanism(i, noise[:, i], z)
            forced = new[:, i] + self.degree("imperfect") * self._effect(i, z_after)
            forced = self._confined(i, forced) if i in self.discrete else forced
            hit = (target == self.variable_of[i] + 1) | (second == self.variable_of[i] + 1)
            z_after[:, i] = np.where(hit, forced, self.mechanism(i, noise_after[:, i], z_after))
        return LatentPairs(z, z_after, target, second_target=second)

    def observe(self, z: Floats) -> Floats:
        flat = np.concatenate([z, np.cos(z[:, self.circular])], axis=1)
        flat[:, self.circular] = np.sin(z[:, self.circular])
        return flat @ self.rotation.T

    def facts(self) -> dict[str, object]:
        return {"latents": self.spec.latents, "variable_of": self.variable_of}

    def _effect(self, column: int, z: Floats) -> Floats:
        # A circle acts through its sine, which does not jump where the angle wraps.
        causes = z.copy()
        causes[:, self.circular] = np.sin(z[:, self.circular])
        return causes @ self.weights[:, column]

    def _confined(self, column: int, values: Floats) -> Floats:
        if column in self.discrete:
            return LEVELS[np.digitize(values, CUTS)]
        return (values + np.pi) % (2 * np.pi) - np.pi if column in self.circular else values

    def _targets(self, count: int, rng: np.random.Generator) -> tuple[Integers, Integers]:
        """The target, and a different second one or 0."""
        spared = AFFECTED[: int(self.degree("unintervened"))]
        target = rng.choice([0, *(i + 1 for i in range(VARIABLES) if i not in spared)], count)
        other = (target - 1 + rng.integers(1, VARIABLES, count)) % VARIABLES + 1
        return target, np.where(
            (target > 0) & (rng.random(count) < self.degree("multiple")), other, 0
        )
