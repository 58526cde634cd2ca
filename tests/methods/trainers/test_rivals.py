"""The core step of each of the papers' rivals against its formula, written out with loops."""

from math import exp, log
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from conftest import SEED, blobs, random_model
from formulas import CLASSES, COSINES, FEATURES, OTHERS, ROWS, cross_entropy, softmax
from scipy.stats import multivariate_normal
from sklearn.metrics.pairwise import cosine_similarity

from fac.backbone.cpu_blocks import unfuse_attention
from fac.backbone.prompted_tokens import PromptedTrunk
from fac.backbone.prompts import PromptedVit, combine_components, run_with_prefix, select_prompts
from fac.compute.vectors import l2_normalise
from fac.methods.descent.sgd import Minibatches
from fac.methods.heads.variational import VariationalHead
from fac.methods.inputs.images import Images
from fac.methods.memory.low_rank import GaussianMemory
from fac.methods.memory.variational import StoppedGaussians
from fac.methods.novelty.given_count import CentroidSplitter
from fac.methods.protocols import TrainingSet, TrainingTask
from fac.methods.trainers.coda_prompt import CodaPrompt, append_orthogonal
from fac.methods.trainers.continual import FRoST
from fac.methods.trainers.contrastive import gcd_loss, neighbour_loss
from fac.methods.trainers.dual_ranking import Bank, DualRanking, PartDictionary, mutual_distillation
from fac.methods.trainers.grow_and_merge import GrowAndMerge, herd
from fac.methods.trainers.happy import Happy, HardPrototypes
from fac.methods.trainers.metagcd import MetaGCD
from fac.methods.trainers.promptccd import PromptCCD

RANDOM = np.random.default_rng(2)
PAIRS = l2_normalise(np.vstack([FEATURES, FEATURES + 0.1 * RANDOM.normal(size=FEATURES.shape)]))


def contrast(images, weight, temperature):
    """Over both views of those images, with weight(i, j) of two images as a pair of positives."""
    rows, losses = [*images, *(image + 6 for image in images)], []
    for i in rows:
        others = [j for j in rows if j != i]
        chances = softmax([PAIRS[i] @ PAIRS[j] for j in others], temperature)
        weights = [weight(i % 6, j % 6) for j in others]
        losses.append(cross_entropy(weights, chances) / np.count_nonzero(weights))
    return np.mean(losses)


def test_the_contrastive_loss_takes_classes_from_labelled_images_alone():
    by_view = contrast(ROWS, lambda i, j: i == j, 1)
    by_class = contrast([0, 1, 2, 3], lambda i, j: CLASSES[i] == CLASSES[j], 0.07)
    loss = gcd_loss(torch.tensor(PAIRS), torch.tensor(CLASSES), np.arange(6) < 4, 0.35)
    assert loss.item() == pytest.approx(0.65 * by_view + 0.35 * by_class)


def test_metagcd_weighs_neighbours_by_their_cosine():
    def weight(i, j):
        cosine = 1 if i == j else max(PAIRS[a] @ PAIRS[b] for a in (i, i + 6) for b in (j, j + 6))
        return exp(cosine - 1) * (cosine >= 0.8)

    with_neighbour = [i for i in ROWS if any(weight(i, j) for j in ROWS if j != i)]
    assert 1 < len(with_neighbour) < 6
    pairs, by_view = torch.tensor(PAIRS, requires_grad=True), contrast(ROWS, lambda i, j: i == j, 1)
    expected = 0.7 * by_view + 0.3 * contrast(with_neighbour, weight, 0.07)
    assert neighbour_loss(pairs, 0.8, 0.3).item() == pytest.approx(expected)
    assert neighbour_loss(pairs, 0.99999, 0.3).item() == pytest.approx(by_view)
    assert torch.autograd.gradcheck(lambda pairs: neighbour_loss(pairs, 0.8, 0.3), pairs)  # through the weights too


def test_metagcd_rehearses_a_quarter_of_the_classes_in_four_sessions():
    categories = np.arange(16).repeat(400)
    task = TrainingTask(None, categories, None, np.ones(len(categories), bool), None, None, None)
    counts = [np.bincount(categories[rows], minlength=16) for rows in MetaGCD(episodes=1).draw_sessions(task, RANDOM)]
    assert [(each > 100).sum() for each in counts] == [1, 2, 3, 4]
    assert [(each == 0).sum() for each in counts] == [3, 2, 1, 0]


@pytest.mark.parametrize(("gradient", "step"), [(0.1, 0.01), (50, 0.005 * 5)])
def test_a_step_moves_the_backbone_by_at_most_a_share_of_its_weights(gradient, step):
    block, scale, head = torch.tensor([[3.0, 4]]), torch.tensor([100.0]), torch.zeros(1)
    optimizer = PromptCCD(weight_decay=0).optimizer([block, scale], [head], 0.1)
    block.grad, scale.grad, head.grad = torch.tensor([[gradient, 0.0]]), torch.zeros(1), torch.tensor([50.0])
    optimizer.step()
    assert [3 - block[0, 0].item(), head.item()] == pytest.approx([step, -5], rel=1e-3)


def test_metagcd_moves_the_start_by_the_gradient_after_the_inner_steps():
    theta = torch.tensor([1.0], requires_grad=True)
    method = MetaGCD(
        inner_steps=1, outer_steps=1, batch_size=2, learning_rate=0.1, outer_learning_rate=0.01, weight_decay=0
    )
    method.meta_step(
        [theta], np.arange(4), RANDOM, lambda _: (theta - 3).square().sum(), lambda _: theta.square().sum()
    )
    first = 1 - 0.1 * 2 * (1 - 3)
    adapted = first - 0.1 * (0.9 * 2 * (1 - 3) + 2 * (first - 3))  # an epoch is two batches, with momentum
    assert theta.item() == pytest.approx(1 - 0.01 * 2 * adapted)


def test_happy_keeps_old_and_new_even_between_and_within():
    both = [*COSINES, *OTHERS]
    distilled = np.mean([cross_entropy(softmax(both[i - 6], 0.05), softmax(both[i], 0.1)) for i in range(12)])
    mean = np.mean([softmax(row, 0.1) for row in both], 0)
    groups = np.array([mean[:3].sum(), mean[3]]), mean[:3] / mean[:3].sum()  # one new category is always even
    uneven = sum(log(len(p)) - cross_entropy(p, p) for p in groups)
    loss = Happy().classifier_loss(torch.tensor(np.array(both)), 3, torch.tensor(CLASSES), np.zeros(6, bool), 0.05)
    assert loss.item() == pytest.approx(distilled + uneven)


def test_happy_replays_hard_classes_more_often():
    rows = l2_normalise(FEATURES).astype(np.float32)
    gaussians = GaussianMemory().update(None, rows, np.array(CLASSES))
    cosines = cosine_similarity(gaussians.means)
    chances = softmax([np.delete(cosines[c], c).mean() for c in range(3)], 0.5)
    prototypes = HardPrototypes(gaussians.means, 0.2, 0.5, Minibatches(Images(rows[None]), "cpu", SEED))
    replayed, categories = prototypes.draw(20_000)
    np.testing.assert_allclose(np.bincount(categories) / 20_000, chances, atol=0.015)
    assert (replayed.numpy() - l2_normalise(gaussians.means)[categories]).std() == pytest.approx(0.2, rel=0.02)


def test_happy_ends_where_its_authors_code_does():
    """The numbers are from that code, on these features and from the same start, with no replay."""
    random = np.random.default_rng(0)
    centres, state, gaussians = random.normal(size=(5, 4)), {}, None
    method = Happy(first_epochs=35, epochs=35, replay=0)
    for count in (3, 5):
        classes = np.arange(20) % count
        views = (centres[classes] + 0.3 * random.normal(size=(2, 20, 4))).astype(np.float32)
        is_labelled = np.full(20, count == 3)
        task = TrainingTask(
            Images(views), classes, classes >= 3, is_labelled, gaussians, None, SimpleNamespace(device="cpu")
        )
        state = method.train(state, task, SEED, print).state
        gaussians = GaussianMemory().update(gaussians, l2_normalise(views[0]), classes)
    np.testing.assert_allclose(state["prototypes"][:, 0], [0.14681, -0.1735, -0.27556, -0.51356, -0.33629], atol=2e-5)
    assert state["radius"] == pytest.approx(0.191219, abs=1e-6)
    assert method.choose_decay(torch.zeros(3)) == 0


def test_happys_new_centroids_are_those_least_like_the_classifiers_weights():
    rows = np.eye(3, dtype=np.float32)
    task = SimpleNamespace(
        k=1, projected=rows, projection=l2_normalise, prototypes=SimpleNamespace(directions=rows[:2])
    )
    for task.proxies, new in [(None, 2), (rows[[0, 2]], 1)]:
        found = CentroidSplitter().split({}, task, lambda *_: np.arange(3), SEED, print).categories
        assert np.flatnonzero(found == 2).tolist() == [new]


def test_a_trainer_may_empty_no_new_category():
    categories, is_labelled = np.array([0, 1, 1, 2, 3, 3]), np.arange(6) == 0
    task = TrainingTask(None, categories, categories > 0, is_labelled, None, None, None)
    assert task.redraw_categories(np.array([3, 2, 0, 1, 1, 0]), 1).tolist() == [0, 2, 0, 1, 3, 3]


def test_coda_weighs_components_by_the_attended_query():
    prompts = {"keys": (2, 5, 3), "attention": (2, 5, 3), "components": (2, 5, 4, 3)}
    keys, attention, components = arrays = [RANDOM.normal(size=shape) for shape in prompts.values()]
    found = combine_components(torch.tensor(FEATURES), dict(zip(prompts, map(torch.tensor, arrays), strict=True)))
    weights = [cosine_similarity([FEATURES[4] * attention[1, m]], [keys[1, m]]).item() for m in range(5)]
    np.testing.assert_allclose(found[1, 4], sum(w * p for w, p in zip(weights, components[1], strict=True)))


def test_codas_new_components_are_orthogonal_to_all_others():
    old = RANDOM.normal(size=(2, 3, 4, 5))
    grown = append_orthogonal(old, 4, RANDOM).reshape(2, 7, 20)
    np.testing.assert_array_equal(grown[:, :3], old.reshape(2, 3, 20))
    np.testing.assert_allclose(grown[:, 3:] @ grown.mT, np.tile(np.eye(7)[3:], (2, 1, 1)), atol=1e-9)


@pytest.mark.parametrize("is_fused", [True, False])
def test_a_prefix_acts_as_tokens_with_those_keys_and_values(is_fused):
    block = random_model("test_vit", img_size=32).blocks[0]
    tokens, more = torch.randn(2, 5, 64), torch.randn(2, 3, 64)
    _, keys, values = block.attn.qkv(block.norm1(more)).chunk(3, 2)
    expected = block(torch.cat([tokens, more], 1))[:, :5]
    if not is_fused:
        unfuse_attention(block)
    torch.testing.assert_close(
        run_with_prefix(block, tokens, torch.cat([keys, values], 1)), expected, atol=1e-5, rtol=0
    )


def test_promptccd_prompts_with_the_likeliest_means():
    means, variances, shares = RANDOM.normal(size=(5, 3)), RANDOM.uniform(0.1, 2, (5, 3)), softmax(COSINES[:5, 0], 0.3)
    pool = {"means": means, "variances": variances, "shares": shares, "top": np.array(2)}
    found = select_prompts(torch.tensor(FEATURES), {name: torch.tensor(array) for name, array in pool.items()})
    for query, prompts in zip(l2_normalise(FEATURES), found, strict=True):
        joint = [shares[c] * multivariate_normal(means[c], variances[c]).pdf(query) for c in range(5)]
        np.testing.assert_allclose(prompts, means[np.argsort(joint)[:-3:-1]])


def test_promptccds_means_go_between_the_class_token_and_the_patches():
    model, images, mean = random_model("test_vit", img_size=32), torch.randn(2, 3, 32, 32), torch.randn(1, 64)
    torch.testing.assert_close(PromptedVit(model, {})(images), model(images))
    pool = {"means": mean, "variances": torch.ones(1, 64), "shares": torch.ones(1), "top": torch.tensor(5)}
    found = PromptedVit(model, pool)(images)
    model.blocks.register_forward_pre_hook(lambda _, tokens: torch.cat([tokens[0], mean.expand(2, 1, 64)], 1))
    torch.testing.assert_close(found, model(images), atol=1e-5, rtol=0)  # attention heeds no order


def test_promptccds_prompts_take_the_class_tokens_position_in_training():
    model, images = random_model("test_vit", img_size=32), torch.randn(2, 3, 32, 32)
    tokens = PromptedTrunk(model)(images, model.cls_token.expand(2, 3, 64))
    assert tokens.shape == (2, 1 + 3 + 4, 64)
    torch.testing.assert_close(tokens[:, 1:4], tokens[:, :1].expand(2, 3, 64))


def test_promptccds_pool_keeps_earlier_classes_by_their_samples():
    method = PromptCCD()
    (old, old_classes), (new, _) = blobs(range(3)), blobs(range(3, 5))
    earlier = method.fit_pool(old, 3, RANDOM)
    spread = old[old_classes == 0].var(0).mean() + 1e-3
    assert np.abs(earlier["variances"] - spread).max(1).min() < 1e-5
    later = method.fit_pool(np.vstack([new, method.sample_pool(earlier, 32, RANDOM)]), 5, RANDOM)
    for name in range(3):
        assert np.abs(later["means"] - old[old_classes == name].mean(0)).max(1).min() < 0.15


def test_drncds_branches_teach_each_other():
    chances = [(softmax(COSINES[i], 0.07), softmax(OTHERS[i], 0.07)) for i in ROWS]
    expected = np.mean([(p @ np.log(p / q) + q @ np.log(q / p)) / 2 for p, q in chances])
    assert mutual_distillation(torch.tensor(COSINES), torch.tensor(OTHERS), 0.07).item() == pytest.approx(expected)


def test_drncd_compares_an_image_with_its_other_view_and_with_earlier_ones():
    bank = Bank(torch.tensor(FEATURES[:3]))
    found = bank.cosines(torch.tensor(PAIRS[:2]), torch.tensor(PAIRS[6:8]))
    np.testing.assert_allclose(found, [cosine_similarity(PAIRS[[i]], [PAIRS[i + 6], *FEATURES[:3]])[0] for i in (0, 1)])
    np.testing.assert_array_equal(bank.rows, [PAIRS[6], PAIRS[7], FEATURES[0]])


def test_drncds_inner_patches_share_out_the_dictionary():
    places, entries = np.random.default_rng(0).normal(scale=0.1, size=(2, 16, 3)), FEATURES / 10
    inner = places[:, [5, 6, 9, 10]]
    distances = np.square(inner[:, :, None] - entries).sum(3)
    usual = 0.99 * 0.5 + 0.01 * distances.min(2).mean()
    expected = [np.mean([softmax(-15 * place, usual) for place in image], 0) for image in distances]
    dictionary = PartDictionary(torch.tensor(entries), np.random.default_rng(0))
    np.testing.assert_allclose(dictionary.shares(torch.tensor(places)), expected)
    assert all(dictionary.entries[i].tolist() in inner[i].tolist() for i in (0, 1))
    np.testing.assert_array_equal(dictionary.entries[2:], entries[:4])


def test_the_learning_rates_fall_as_in_the_authors_code():
    for method in (FRoST(), DualRanking()):
        assert [method.rate(epoch / method.epochs) for epoch in (0, 169, 170, 199)] == [1, 1, 0.1, 0.1]
    for progress in (0, 0.5, 1):
        assert CodaPrompt().rate(progress) == pytest.approx(np.cos(99 * np.pi * progress / 200), abs=1e-3)


def test_gm_merges_sifts_and_herds():
    method = GrowAndMerge(neighbours=1, sifted=0.25)
    assert method.merge({"w": np.array(1.0)}, {"w": np.array(101.0)})["w"] == pytest.approx(2)
    angles = np.array([0, 1.5, 0.1, 0.3])
    assert sorted(method.sift(np.column_stack([np.cos(angles), np.sin(angles)]))) == [0, 2, 3]
    # The mean is 4. 3 is nearest; 3 and 2 then give 2.5, but 3 and 1 give 2, and 3 and 10 give 6.5; with 10, it is 5.
    assert herd(np.array([[1.0], [2], [3], [10]]), 6).tolist() == [2, 1, 3, 0, 2, 1]


def test_vb_cgcds_gaussians_lie_between_the_prior_and_their_rows():
    rows, classes = blobs(range(2), each=5, width=8, noise=1)
    stopped = StoppedGaussians(GaussianMemory(normalise=False).update(None, rows, classes), 2.0)
    found = stopped.log_densities(rows, np.array([0.3, 0.8]))
    for category, t in enumerate([0.3, 0.8]):
        members = rows[classes == category]
        density = multivariate_normal(members.mean(0), (1 - t) * 2 * np.eye(8) + t * np.cov(members.T))
        np.testing.assert_allclose(found[:, category] - 4 * log(2 * np.pi), density.logpdf(rows), rtol=1e-4)


def test_vb_cgcd_stops_new_categories_at_the_old_ones_determinant():
    gaussians, state = None, {}
    for classes, noise in [(range(3), 0.2), (range(3, 5), 0.6)]:
        rows, truth = blobs(classes, each=40, width=8, noise=noise)
        gaussians = GaussianMemory().update(gaussians, rows, truth)
        state = VariationalHead(progress=0.3).fit(state, TrainingSet(rows, truth, truth < 3, gaussians), SEED)
    determinants = StoppedGaussians(gaussians, float(state["prior"])).log_determinants(state["progress"])
    assert state["progress"][:3].tolist() == [0.3] * 3
    assert state["progress"][3] == state["progress"][4] > 0.35
    assert determinants[3:].mean() == pytest.approx(determinants[:3].mean(), abs=0.2)


def test_vb_cgcd_trusts_the_covariances_of_large_classes():
    """The two classes differ in their shapes more than in their means."""
    random = np.random.default_rng(0)
    truth = np.arange(2000) % 2
    rows = (random.standard_normal((2000, 4)) * np.array([[3, 1, 1, 1], [1, 3, 1, 1]])[truth]).astype(np.float32)
    rows[truth == 1, 2] += 1
    gaussians = GaussianMemory(normalise=False).update(None, rows[:1000], truth[:1000])
    data = TrainingSet(rows[:1000], truth[:1000], np.ones(1000, bool), gaussians)

    def accuracy(head):
        state = head.fit({}, data, SEED)
        densities = StoppedGaussians(gaussians, float(state["prior"])).log_densities(rows[1000:], state["progress"])
        return np.mean(densities.argmax(1) == truth[1000:])

    assert accuracy(VariationalHead()) > max(0.8, accuracy(VariationalHead(progress=0.05)) + 0.02)
