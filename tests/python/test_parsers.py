"""The fuzz targets, on seeded damage. Each ends its program if a parser breaks a promise."""

import random
import subprocess
from pathlib import Path

import pytest

from conftest import BUILD
from samples import damaged, samples


@pytest.mark.parametrize("target", samples())
def test_samples_are_taken_and_damage_does_no_harm(cli, request, target):
    if target == "dpu":
        request.getfixturevalue("tools")
    chance, whole = random.Random(1), samples()[target]
    inputs = [*whole, *(damaged(chance.choice(whole), chance) for _ in range(500))]
    for number, content in enumerate(inputs):
        Path(str(number)).write_bytes(content)
    done = subprocess.run(
        [target, *map(str, range(len(inputs)))],
        executable=BUILD / "bin" / "ferry-fuzz",
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    outcomes = [line.partition(" ")[2] for line in done.stdout.splitlines()]
    assert done.returncode == 0, (inputs[len(outcomes) - 1], done.stderr)
    assert set(outcomes[: len(whole)]) == {"taken"}
    assert set(outcomes[len(whole) :]) == {"taken", "refused"}
