"""Made-up faces: each person is a smooth pattern, and each image varies it and adds noise."""

import numpy as np

from examples.faces.images import WHITE, Faces, Size

_WAVES = 4  # in each direction


def synthetic_faces(people: int, each: int, size: Size, seed: int) -> Faces:
    chance = np.random.default_rng(seed)
    across, down = (
        np.cos(np.pi * np.outer(np.arange(_WAVES), np.linspace(0, 1, length))) for length in size
    )
    looks = chance.normal(0, 16, (people, _WAVES, _WAVES)).repeat(each, axis=0)
    patterns = down.T @ chance.normal(looks, 4) @ across
    images = chance.normal(WHITE / 2 + patterns, 8).clip(0, WHITE).round().astype(np.uint8)
    return Faces(images, [f"person-{n + 1}" for n in range(people) for _ in range(each)])
