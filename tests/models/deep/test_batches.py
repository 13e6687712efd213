import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from steepest.models.deep.batches import Bucket, deal, each_row
from steepest.models.deep.lengths import prediction_buckets, training_buckets

LENGTHS = st.lists(st.tuples(st.integers(2, 4000), st.integers(2, 4000)), min_size=1).map(np.array)


def test_rows_come_up_as_often_as_their_weights_say():
    weight = np.tile([1.0, 2.0, 5.0], 80)
    batches = deal([Bucket(np.arange(240), 16)], weight, np.random.default_rng(0))
    assert (np.bincount(np.concatenate([rows for _, rows in batches])) == weight).all()


@given(LENGTHS)
def test_few_buckets_hold_every_row_once(lengths):
    training = training_buckets(lengths, 32)
    assert len(training) <= 4
    for buckets in (training, prediction_buckets(lengths)):
        assert all((lengths[bucket.rows] <= bucket.shape).all() for bucket in buckets)
        assert each_row(buckets, lambda _, rows: rows) == list(range(len(lengths)))


def test_one_long_pair_does_not_lengthen_the_rest():
    lengths = np.array([[10, 12]] * 500 + [[900, 700]])
    buckets = training_buckets(lengths, 32)
    assert [(bucket.size, bucket.shape) for bucket in buckets] == [(1, (1024, 768)), (32, (12, 12))]
