import numpy as np

from pprl.linkage.methods.registry import choose
from tests.unit.schemes.filters.methods.paper_example import BLOCKS, RECORDS, blocks_with, random_records


def listed(blocks):
    return sorted(block.tolist() for block in np.split(blocks.members, blocks.starts[1:-1]))


def test_purging_drops_the_blocks_that_are_too_large():
    assert listed(choose("sizing", "purging:largest=3")(BLOCKS, RECORDS)) == [[0, 2], [0, 2, 4], [1, 3]]


def test_filtering_takes_each_record_out_of_its_costliest_blocks():
    assert listed(choose("sizing", "filtering:share=0.5")(BLOCKS, RECORDS)) == [[0, 2], [0, 2, 4], [1, 3]]


def test_split_merge_evens_the_sizes_and_loses_no_record():
    uneven = blocks_with(list(range(25)), *([record] for record in range(25, 31)))
    evened = choose("sizing", "split-merge:smallest=3,largest=10")(uneven, random_records(31, lefts=15))
    assert sorted(evened.sizes) == [3, 3, 8, 8, 9]
    assert sorted(evened.members) == list(range(31))
