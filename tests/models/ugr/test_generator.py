import numpy as np
import pytest
import torch

from gemrec.models.ugr.requests import EMPTY, Candidates
from tests.models.ugr.toys import arranged, next_logits, scrambled, toy_architecture, toy_candidates

SIZES = [(5, 3, 1), (20, 9, 4), (2, 0, 0)]
LISTS = torch.tensor([[0, 2, 1, 3], [5, 0, 9, 2], [1, 0, EMPTY, EMPTY]])


def logits_of(generator, requests, lists=LISTS):
    return generator.along(generator.encode(requests), lists)


@pytest.mark.parametrize("seed", range(5))
def test_a_shuffle_of_the_candidates_changes_no_logit(architecture, seed):
    generator, candidates = scrambled(architecture.generator()), toy_candidates(SIZES, seed)
    order = np.random.default_rng(seed).permutation(len(candidates.item))
    shuffled = Candidates(*(column[order] for column in vars(candidates).values()))
    (first, source), (second, moved) = arranged(candidates), arranged(shuffled)
    assert torch.equal(logits_of(generator, first), logits_of(generator, second))
    assert order[moved[first.is_real]].tolist() == source[first.is_real].tolist()


@pytest.mark.parametrize("summaries", [8, None])
@pytest.mark.parametrize("width", [9, 10, 1000])
def test_padding_changes_no_logit(summaries, width):
    generator = scrambled(toy_architecture(summaries=summaries).generator())
    batch, _ = arranged(toy_candidates(SIZES))
    slots = torch.arange(width)
    padded = batch[:1].pick(slots.masked_fill(slots >= 9, EMPTY)[None])
    alone, together = logits_of(generator, padded, LISTS[:1]), logits_of(generator, batch)
    torch.testing.assert_close(alone[0, :, :9], together[0, :, :9])


def test_a_candidate_sees_the_others(architecture):
    generator = scrambled(architecture.generator())
    requests = arranged(toy_candidates(SIZES))[0][1:2]
    fewer = requests.pick(torch.arange(6)[None])
    change = next_logits(generator, requests, [])[:6] - next_logits(generator, fewer, [])
    assert change.abs().min() > 1e-4


def test_a_step_depends_on_the_prefix_and_on_nothing_later(architecture):
    generator = scrambled(architecture.generator())
    requests = arranged(toy_candidates(SIZES))[0][1:2]
    first, second = (
        logits_of(generator, requests, torch.tensor([order]))[0]
        for order in ([0, 1, 2, 3], [0, 7, 2, 3])
    )
    torch.testing.assert_close(first[:2], second[:2])
    assert (first[2:] - second[2:]).abs().amax(1).min() > 1e-3


def test_upstream_scores_have_no_unit():
    candidates = toy_candidates(SIZES)
    rescaled = Candidates(**vars(candidates) | {"score": 1000 * candidates.score - 5})
    torch.testing.assert_close(vars(arranged(candidates)[0]), vars(arranged(rescaled)[0]))
