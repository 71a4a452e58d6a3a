import itertools
import math

import pytest
import torch

from gemrec.models.ugr.config import FitConfig
from gemrec.models.ugr.losses import cross_entropies, dcg, permpo, preference, slate_loss
from gemrec.models.ugr.tower import Tower
from tests.models.ugr.toys import next_logits, scrambled, toy_architecture, toy_log


def log_probability(generator, requests, order, extra=None):
    """Each step's log-probability, from a separate pass and a softmax over an explicit list."""
    items, steps = requests.item[0].tolist(), []
    for step, candidate in enumerate(order):
        logits = next_logits(generator, requests, order[:step])
        logits = logits if extra is None else logits + extra[step]
        used = {items[earlier] for earlier in order[:step]}
        rest = [at for at, item in enumerate(items) if item not in used and item >= 0]
        steps.append(logits[candidate] - logits[rest].logsumexp(0))
    return torch.stack(steps)


def brute_force_permpo(generator, log):
    shown = [candidate for candidate in log.shown[0].tolist() if candidate >= 0]
    gain = dict(zip(shown, log.feedback[0].tolist(), strict=False))
    orders = [
        (
            round(sum(gain[c] / math.log2(place + 2) for place, c in enumerate(order)), 9),
            log_probability(generator, log.requests, order).sum(),
        )
        for order in itertools.permutations(shown)
    ]
    pairs = [
        -torch.sigmoid(better - worse).log()
        for (high, better), (low, worse) in itertools.product(orders, orders)
        if high > low
    ]
    return sum(pairs) / len(pairs) if pairs else 0.0


def active_tower(architecture):
    tower = scrambled(new_tower(architecture))
    tower.output_offsets.data += 3
    return tower


def new_tower(architecture):
    return Tower(features=architecture.features.width, length=architecture.length, mean_ecpm=0.5)


def test_dcg_of_the_papers_example():
    gains = torch.tensor([[1.0, 3, 0, 0], [3, 1, 0, 0]])
    assert dcg(gains).tolist() == pytest.approx([2.893, 3.631], abs=5e-4)


def test_cross_entropy_by_hand():
    # Candidates 0 and 3 are the same item, and the last is padding.
    items = torch.tensor([[7, 8, 9, 7, -1]])
    odds = torch.tensor([[[1.0, 2, 3, 4, 50], [9, 1, 3, 9, 50], [1, 1, 1, 1, 1]]])
    errors = cross_entropies(odds.log(), items, torch.tensor([[3, 2, -1]]))
    assert errors[0].tolist() == pytest.approx([-math.log(4 / 10), -math.log(3 / 4), 0])


def test_preference_by_hand():
    scores = torch.tensor([[-1.0, -2, -4], [-1, -2, -4]])
    quality = torch.tensor([[2.0, 3, 2], [1, 1, 1]])
    expected = (math.log(1 + math.e) + math.log(1 + math.e**-2)) / 2
    assert preference(scores, quality).tolist() == pytest.approx([expected, 0])


def test_the_three_terms_by_hand_for_a_uniform_generator(architecture):
    generator = architecture.generator()
    generator.log_scale.data.fill_(-50)
    terms = slate_loss(generator, None, toy_log([(1, 3, 0, 0)], (6, 0, 0)), FitConfig()).terms
    assert terms["ntp"].item() == pytest.approx(math.log(6 * 5 * 4 * 3))
    assert terms["wsft"].item() == pytest.approx(math.log(6) + 3 * math.log(5))
    assert terms["permpo"].item() == pytest.approx(15 * math.log(2))


def test_ntp_and_wsft_use_the_tower(architecture):
    generator, tower = scrambled(architecture.generator()), active_tower(architecture)
    log = toy_log([(1, 3, 0, 1)])
    extra = tower(architecture.features(log.requests), log.ecpm, log.requests.is_ad)[0]
    steps = log_probability(generator, log.requests, log.shown[0].tolist(), extra)
    terms = slate_loss(generator, tower, log, FitConfig(wsft=2)).terms
    assert extra.abs().sum() > 0
    torch.testing.assert_close(terms["ntp"], -steps.sum())
    torch.testing.assert_close(terms["wsft"], -2 * steps @ torch.tensor([1.0, 3, 0, 1]))


def test_permpo_and_its_gradient_equal_a_brute_force_over_all_orders(architecture):
    generator = scrambled(architecture.generator())
    log = toy_log([(1, 3, 0, 0), (0, 0, 0, 0), (0, 1, 0, 1), (1, 1, 1, 1), (0, 3, 1), (0, 1), (3,)])
    shared = permpo(generator, generator.encode(log.requests), log)
    brute = sum(brute_force_permpo(generator, log[row : row + 1]) for row in range(len(log)))
    torch.testing.assert_close(shared, brute)
    weights = list(generator.parameters())
    gradients = [torch.autograd.grad(loss, weights) for loss in (shared, brute)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)


def test_permpo_sends_no_gradient_to_the_tower(architecture):
    generator, tower = scrambled(architecture.generator()), active_tower(architecture)
    terms = slate_loss(generator, tower, toy_log([(1, 3, 0, 0)]), FitConfig()).terms
    terms["permpo"].backward(retain_graph=True)
    assert all(weight.grad is None for weight in tower.parameters())
    assert generator.projections.grad.abs().sum() > 0
    terms["ntp"].backward()
    assert all(weight.grad.abs().sum() > 0 for weight in tower.parameters())


def test_sampled_pairs_of_a_long_list_estimate_the_mean_over_all_orders():
    generator = scrambled(toy_architecture(length=5).generator())
    log = toy_log([(0, 3, 0, 1, 0)])
    with torch.no_grad():
        encoded = generator.encode(log.requests)
        samples = torch.stack([permpo(generator, encoded, log) for _ in range(60)])
        assert samples.std() > 0
        torch.testing.assert_close(
            samples.mean(), brute_force_permpo(generator, log), rtol=0.1, atol=0
        )


def test_the_tower_starts_at_zero_and_never_touches_other_lines(architecture):
    log, tower = toy_log([(0, 1, 0, 0)] * 3), new_tower(architecture)
    inputs = architecture.features(log.requests), log.ecpm, log.requests.is_ad
    assert not tower(*inputs).any()
    scrambled(tower)
    tower.output_offsets.data = torch.tensor([50.0, 50, 50, -50])
    assert torch.equal(tower(*inputs)[:, 0] > 0, log.requests.is_ad)
    assert not tower(*inputs)[:, 3].any()  # it never goes below 0

    tower.output_offsets.data.fill_(-50)
    assert not tower(*inputs).any()
    tower(*inputs).sum().backward()
    assert tower.output_offsets.grad.min() > 0  # and it can still learn
