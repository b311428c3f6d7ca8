"""Small objects on a still background."""

import numpy as np

from wscrl.data import objects


def test_a_flat_disc_with_sharp_edges_is_found_where_it_is(monkeypatch):
    monkeypatch.setattr(objects, "STEPS", 1)
    centres = np.random.default_rng(0).uniform(5, 27, (100, 2))
    offsets = np.indices((32, 32)) - centres[:, :, None, None]
    is_inside = np.linalg.norm(offsets, axis=1) < 3
    pictures = is_inside[..., None] * np.array([255, 40, 40], np.uint8)

    found = objects.Objects.found_in(pictures)

    places = found.encode(pictures)[:, :2].numpy()
    assert found.count == 1
    assert np.corrcoef(places.T, centres.T).diagonal(2).min() > 0.999
