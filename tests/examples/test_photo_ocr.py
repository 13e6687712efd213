"""Ceiling analysis names whichever stage of the photo reader has been damaged."""

import numpy as np
import pytest

from examples.ocr.photos import mislabel, take_photos
from examples.ocr.stages import SIDE, STAGES, true_outputs
from steepest import ceiling_analysis


class Reader:
    def __init__(self, seed):
        self.seed, random = seed, np.random.default_rng(seed)
        self.training, self.testing = take_photos(500, random), take_photos(150, random)
        self.stages = {name: Stage().fit(self.training, random) for name, Stage in STAGES.items()}
        self.healthy = self.analyse()

    def analyse(self, **replaced):
        images, words, *_ = zip(*self.testing, strict=True)
        return ceiling_analysis(self.stages | replaced, images, words, true_outputs(self.testing))

    def assert_named(self, name, photos):
        damaged = STAGES[name]().fit(photos, np.random.default_rng(self.seed))
        result = self.analyse(**{name: damaged})
        assert result.largest.name == name
        assert result[name].gain > self.healthy[name].high  # It was not just the weakest already


@pytest.fixture(scope="module", params=[1, 2, 3])
def reader(request):
    return Reader(request.param)


def test_it_reads_most_words(reader):
    assert reader.healthy.score > 0.65


@pytest.mark.parametrize("name", STAGES)
def test_a_stage_that_learned_from_careless_labels(reader, name):
    random = np.random.default_rng(reader.seed)
    reader.assert_named(name, [mislabel(photo, name, random) for photo in reader.training])


# Not the detector, which often learns enough from the windows of one photo
@pytest.mark.parametrize(("name", "count"), [("segment", 5), ("recognise", 50)])
def test_a_stage_that_learned_from_too_few_photos(reader, name, count):
    reader.assert_named(name, reader.training[:count])


def test_a_photo_without_a_word_passes_through(reader):
    detect, segment, recognise = reader.stages.values()
    (strip,) = detect([np.zeros_like(reader.testing[0].pixels)])
    assert len(strip) == SIDE
    assert recognise(segment([strip])) == [""]
