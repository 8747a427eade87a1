"""The order of the F statistic, which is hard to beat for weak, independent columns."""

from deap_fs.ranking._sample import Sample, Subsets


def univariate_order(sample: Sample) -> Subsets:
    """Take the groups in the order of the pool."""
    return sample.prefixes(sample.pool)
