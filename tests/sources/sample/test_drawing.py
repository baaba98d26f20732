from itertools import combinations
from random import Random

import numpy as np

from scenemill.sources.sample.catalog import KINDS, UNCATEGORIZED
from scenemill.sources.sample.drawing import COLORS, RIMS, draw
from scenemill.sources.sample.glyphs import silhouette
from scenemill.sources.sample.settings import SampleSettings
from scenemill.sources.sample.world import make_world


def test_glyphs_fill_their_box_and_differ_even_when_mirrored():
    glyphs = [silhouette(kind.singular) for kind in KINDS.items]
    assert {glyph.getbbox() for glyph in glyphs} == {(0, 0, 101, 101)}
    for one, other in combinations([np.array(glyph) for glyph in glyphs], 2):
        assert min((one != other).mean(), (one != other[:, ::-1]).mean()) > 0.12


def test_a_box_shows_its_own_color_rim_and_texture():
    for seed in range(30):
        world = make_world(0, SampleSettings(images=20), Random(seed))
        pixels = np.array(draw(world))
        for thing in world.described:
            x, y, w, h = thing.box
            seen = set(map(tuple, pixels[y : y + h, x : x + w].reshape(-1, 3).tolist()))
            assert [name for name in COLORS if COLORS[name] in seen] == [thing.look["color"]]
            assert [name for name in RIMS if RIMS[name] in seen] == [thing.look[UNCATEGORIZED]]
            shade = tuple(int(channel * 0.45) for channel in COLORS[thing.look["color"]])
            assert shade in seen or thing.look["material"] == "plastic"
