"""Linear systems that can be run again with a variable held, and without the package's code."""

import numpy as np
import pandas as pd

from wscrl import CausalRepresentation

KNOWN_ROWS = 20


class World:
    """Its variables are in units of their own, and its sensors measure anew each time."""

    def __init__(self, kind, seed, n=3, noise=0.02, rows=5000):
        self.kind, self.n, self.noise, self.rows = kind, n, noise, rows
        self.rng = rng = np.random.default_rng([seed, n, *kind.encode()])
        edges = np.triu(rng.random((n, n)) < min(0.6, 2 / n), k=1)
        edges[0, 1] = True
        self.weights = edges * rng.uniform(0.5, 0.9, (n, n)) * rng.choice([-1, 1], (n, n))
        self.lags = rng.integers(4, size=(n, n))
        self.mixing = rng.normal(size=(n, 2 * n + 2))
        self.units = rng.choice([-1, 1], n) * 10.0 ** rng.uniform(-1, 2, n)
        self.offsets = 10 * self.units * rng.normal(size=n)
        self.names = [f"v{i}" for i in range(n)]
        self.spread = (self.solve(*self.draw(2000)) @ self.mixing).std(axis=0)

    def draw(self, rows):
        """Noise, and the values that actions set. Only a log has any."""
        forced = np.full((rows, self.n), np.nan)
        if self.kind == "series":
            hit = self.rng.integers(2 * self.n, size=(rows, 1)) == np.arange(self.n)
            forced[hit] = self.rng.normal(size=hit.sum())
        return self.rng.normal(size=forced.shape), forced

    def solve(self, noise, forced):
        z = np.zeros_like(noise)
        if self.kind != "series":
            for j in range(self.n):
                free = z @ self.weights[:, j] + noise[:, j]
                z[:, j] = np.where(np.isnan(forced[:, j]), free, forced[:, j])
            return z
        causes = np.arange(self.n)
        for t, j in np.ndindex(z.shape):
            free = 0.5 * z[t - 1, j] + 0.7 * z[t - self.lags[:, j], causes] @ self.weights[:, j]
            z[t, j] = free + 0.4 * noise[t, j] if np.isnan(forced[t, j]) else forced[t, j]
        return z

    def measure(self, z):
        x = z @ self.mixing / self.spread + self.noise * self.rng.normal(
            size=(len(z), len(self.spread))
        )
        return pd.DataFrame(x, columns=[f"s{i}" for i in range(x.shape[1])])

    def table(self, noise, forced):
        """As a user has it, and the variables in their units."""
        table = self.measure(z := self.solve(noise, forced))
        if self.kind == "series":
            is_set = ~np.isnan(forced)
            did = np.where(is_set.any(axis=1), np.array(self.names)[is_set.argmax(axis=1)], "")
            table = table.assign(time=np.arange(len(z)) / 2, did=did)
        return table, pd.DataFrame(z * self.units + self.offsets, columns=self.names)

    def fit(self):
        model = CausalRepresentation()
        noise, forced = self.draw(self.rows)
        if self.kind == "series":
            return model.fit(self.table(noise, forced)[0], time="time", action="did")
        target = self.rng.integers(self.n + 1, size=self.rows)
        hit = target[:, None] == 1 + np.arange(self.n)
        new = self.rng.normal(size=hit.shape)
        if self.kind == "pairs":
            after = np.where(hit, new, np.nan)
            return model.fit(self.table(noise, forced)[0], self.table(noise, after)[0])
        table = self.table(noise, np.where(hit, 1.5 + 0.5 * new, np.nan))[0]
        labels = np.array(["usual", *self.names])[target]
        return model.fit(table.assign(run=labels), environment="run", reference="usual")

    def calibrated(self):
        return self.fit().calibrate(*self.table(*self.draw(KNOWN_ROWS)))

    def question(self, variable, deviations, rows=300):
        """A table, the value to hold, and the sensors as they would have been measured."""
        noise, forced = self.draw(rows)
        value = deviations * self.solve(noise, forced)[:, variable].std()
        held = np.where(np.arange(self.n) == variable, value, forced)
        do = {self.names[variable]: value * self.units[variable] + self.offsets[variable]}
        return self.table(noise, forced)[0], do, self.measure(self.solve(noise, held))


def tally(x, outcome, true):
    """The squared errors of the what-if and of changing nothing, and the share of cells covered."""
    x, rows, low, high = (np.asarray(each[true.columns]) for each in (x, *outcome))
    true = true.to_numpy()
    return np.array(
        [
            np.square(rows - true).sum(),
            np.square(x - true).sum(),
            ((low <= true) & (true <= high)).mean(),
        ]
    )


def scores(world, model):
    """The error as a share of that of changing nothing, and the coverage, over all variables."""
    questions = [world.question(i, (-1) ** i) for i in range(world.n)]
    error, floor, covered = sum(tally(x, model.what_if(x, do), true) for x, do, true in questions)
    return error / floor, covered / world.n
