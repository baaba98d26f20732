from itertools import combinations
from random import Random
from statistics import mean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scenemill.sources.sample import catalog
from scenemill.sources.sample.settings import SampleSettings
from scenemill.sources.sample.world import RARE_ATTRIBUTE_SHARE, RARE_NAME_SHARE, make_world


@given(st.integers(), st.floats(6.5, 60), st.integers(128, 1280))
def test_boxes_lie_apart_inside_the_image_and_bear_out_their_relations(seed, objects, size):
    world = make_world(0, SampleSettings(images=20, objects=objects, size=size), Random(seed))
    for x, y, w, h in (entity.box for entity in world.entities):
        assert 0 <= x < x + w <= world.width and 0 <= y < y + h <= world.height

    def left(a, b):
        return a.x + a.w <= b.x

    def above(a, b):
        return a.y + a.h <= b.y

    for a, b in combinations([thing.box for thing in world.described + world.clutter], 2):
        assert left(a, b) or left(b, a) or above(a, b) or above(b, a)
    for subject, name, other in world.edges:
        a, b = subject.box, other.box
        assert {
            "to the left of": left(a, b),
            "to the right of": left(b, a),
            "above": above(a, b),
            "below": above(b, a),
            "near": abs(a.x + a.w / 2 - b.x - b.w / 2) < 0.7 * world.width,
        }[name]


def test_a_default_image_has_three_to_six_things():
    worlds = [make_world(0, SampleSettings(images=20), Random(seed)) for seed in range(200)]
    assert {len(world.described) for world in worlds} == {3, 4, 5, 6}
    assert not any(world.clutter for world in worlds)


def test_a_crowd_has_the_density_of_the_real_data():
    settings = SampleSettings(images=20, objects=23)
    worlds = [make_world(0, settings, Random(seed)) for seed in range(500)]
    assert mean(len(world.entities) for world in worlds) == pytest.approx(23, abs=0.5)
    assert 20 < mean(sum(len(e.attributes) for e in world.entities) for world in worlds) < 28
    assert 40 < mean(len(world.edges) for world in worlds) < 55


def test_the_tails_overflow_the_read_vocabulary_at_full_size():
    rng, things = Random(0), 108_077 * 0.7 * 4.5
    names = {
        (catalog.RARE_MODIFIERS.draw(rng), catalog.KINDS.draw(rng))
        for _ in range(int(things * RARE_NAME_SHARE))
    }
    attributes = {
        catalog.RARE_ATTRIBUTES.draw(rng) for _ in range(int(things * RARE_ATTRIBUTE_SHARE))
    }
    assert len(names) > 1313 and len(attributes) > 622
