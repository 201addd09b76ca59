"""The real cross-encoder. Left out unless LTR_TEST_CROSS_ENCODER is set; see conftest.py."""

import pytest

from ltr_plugin.api.grading.scorer import DEFAULT_MODEL
from ltr_plugin.core.errors import InputError
from ltr_plugin.embeddings.cross_encoder import EXTRA, CrossEncoder
from ltr_plugin.embeddings.encoder import DEFAULT_ENCODER
from ltr_plugin.embeddings.model_files import ModelFiles

pytestmark = pytest.mark.slow
QUERY = "How many people live in Berlin?"
TEXTS = [
    "Berlin had a population of 3,520,031 registered inhabitants in an area of 891.82 square kilometers.",
    "Berlin is well known for its museums.",
]
PUBLISHED = [8.607138, -4.320078]  # in the model's card


@pytest.mark.parametrize(("exact", "tolerance"), [(True, 1e-4), (False, 0.3)])
def test_scores_are_the_published_ones(exact, tolerance):
    score = CrossEncoder(ModelFiles.find(DEFAULT_MODEL, EXTRA), 128, exact=exact)
    assert score(QUERY, TEXTS) == pytest.approx(PUBLISHED, abs=tolerance)
    assert score(QUERY, ["", "word " * 10_000, TEXTS[1]])[2] == score(QUERY, TEXTS)[1]


def test_an_encoder_is_refused():
    with pytest.raises(InputError, match="is not a cross-encoder"):
        CrossEncoder(ModelFiles.find(DEFAULT_ENCODER, EXTRA), 128)
