"""What plain `fac discover` promises, on classes that are far enough apart for each answer to be exact."""

import numpy as np
import pytest
from conftest import blobs, save_session
from sklearn.metrics import adjusted_rand_score

import fac
from fac.methods.registry import ROLES

KNOWN = range(8)


def labelled_learner(noise=0.25, **options):
    learner = fac.Learner(**options)
    learner.learn(*blobs(KNOWN, noise=noise))
    return learner


def joined(*parts):
    return tuple(np.concatenate(column) for column in zip(*parts, strict=True))


def born(result):
    return [len(session["new_categories"]) for session in result["sessions"]]


@pytest.mark.parametrize("new", [3, 190])
def test_new_classes_are_found_and_counted(new):
    learner, (features, truth) = labelled_learner(), blobs(range(8, 8 + new), each=12, seed=1)
    assert adjusted_rand_score(truth, learner.learn(features).categories) == 1
    assert len(learner.names) == 8 + new


@pytest.mark.parametrize("sizes", [[700, 100, 30, 15, 15], [700]])
def test_classes_of_unequal_size_stay_whole(sizes):
    features, truth = joined(*(blobs([name], each, seed=name) for name, each in enumerate(sizes, 10)))
    assert adjusted_rand_score(truth, labelled_learner().learn(features).categories) == 1


def test_whitening_does_not_drown_classes_that_differ_where_rows_vary_most():
    random = np.random.default_rng(0)
    axes = 4 * np.eye(16, 256)

    def rows(classes, each):
        truth = np.arange(classes).repeat(each)
        along = random.standard_normal((classes, 16))[truth] + 0.5 * random.standard_normal((len(truth), 16))
        return along @ axes + 0.7 * random.standard_normal((len(truth), 256)), truth

    learner = fac.Learner()
    learner.learn(*rows(60, 40))
    features, truth = rows(12, 40)
    assert adjusted_rand_score(truth, learner.learn(features, novel_only=True).categories) > 0.8


def test_returning_images_join_their_categories_discovered_ones_too():
    learner, (features, truth) = labelled_learner(), blobs(range(6, 11), seed=1)
    category_of = dict(zip(truth, learner.learn(features).categories, strict=True))
    assert (category_of[6], category_of[7], len(learner.names)) == (6, 7, 11)

    features, truth = joined(blobs([7, 8, 9], each=3, seed=2), blobs([11], seed=3))
    assert learner.learn(features).categories.tolist() == [category_of.get(name, 11) for name in truth]


def test_returning_images_move_their_category():
    learner, (features, truth) = labelled_learner(), blobs(KNOWN, each=60, seed=1)
    one, other = (features[truth == name].mean(0) for name in (0, 1))
    features[truth == 0] += 0.3 * (other - one)
    between = [0.45 * one + 0.55 * other]
    assert learner.predict(between).categories == [1]
    learner.learn(features, k=0)
    assert learner.predict(between).categories == [0]


def test_nothing_new_is_said_so(cli):
    cli("import", save_session("s0.npz", KNOWN, "labels", noise=0.8), "--session", 0)
    cli("import", save_session("s1.npz", KNOWN, noise=0.8, seed=1), "--session", 1)
    assert "Nothing new in session 1" in cli("discover")


@pytest.mark.parametrize(("jitter", "grouped"), [(0, False), (0.02, False), (0.25, True)])
def test_a_burst_counts_as_one_image(jitter, grouped):
    usual, odd = blobs(KNOWN, seed=1)[0], blobs([50], each=1)[0]
    features = np.vstack([usual, odd + jitter * np.random.default_rng(0).standard_normal((30, 32))])
    groups = [None] * len(usual) + ["burst"] * 30 if grouped else None

    careful = labelled_learner()
    assert set(careful.learn(features, groups=groups).status[-30:]) == {"unfamiliar"}
    assert len(careful.names) == 8
    if grouped:  # as many different photos are a class
        assert labelled_learner().learn(features).categories[-30:].tolist() == [8] * 30


def test_under_graph_a_rare_class_waits_in_the_store_until_it_can_be_announced(cli):
    cli("import", save_session("s0.npz", KNOWN, "labels"), "--session", 0)
    for session in range(1, 6):
        features, truth = joined(blobs(KNOWN, each=5, seed=session), blobs([50], each=2, seed=session))
        np.savez("s.npz", features=features, truth=truth)
        cli("import", "s.npz", "--session", session)
        result = cli.json("discover", "--method", "graph")
    assert born(result) == [8, 0, 0, 0, 1, 0]
    assert [session["waiting"] for session in result["sessions"]] == [0, 0, 4, 6, 0, 0]

    def rare(session):
        return {
            (row["name"], row["status"]) for row in cli.rows("export", "--session", session) if row["truth"] == "50"
        }

    assert {status for _, status in rare(1)} == {"unfamiliar"}
    assert {name for name, _ in rare(4) | rare(5)} == {"new-8"}
    assert born(cli.json("discover", "--set", "splitter.rare=false")) == [8, 0, 0, 0, 0, 0]


@pytest.mark.parametrize("k", [0, 2, 5])
def test_k_is_kept_to_while_known_classes_return(k):
    learner, (features, truth) = labelled_learner(), blobs(range(5, 11), seed=1)
    categories = learner.learn(features, k=k).categories
    assert len(learner.names) == 8 + k
    np.testing.assert_array_equal(categories[truth < 8], truth[truth < 8])


def test_novel_only_sends_no_image_to_a_known_category():
    assert labelled_learner().learn(blobs(range(5, 11), seed=1)[0], novel_only=True).categories.min() == 8


def test_a_few_labels_name_their_clusters_and_earlier_discoveries(cli):
    cli("import", save_session("s0.npz", KNOWN, "labels"), "--session", 0)
    cli("import", save_session("s1.npz", [8, 9], seed=1), "--session", 1)
    features, truth = blobs([0, 9, 10, 11], seed=2)
    labels = np.full(len(truth), "", "U9")
    for name, label in [(0, "class0"), (9, "gull"), (10, "tern")]:
        labels[np.flatnonzero(truth == name)[:2]] = label
    np.savez("s2.npz", features=features, labels=labels, truth=truth)
    cli("import", "s2.npz", "--session", 2)
    assert born(cli.json("discover")) == [8, 2, 2]

    rows = cli.rows("export", "--session", 2)
    assert {(row["truth"], row["name"]) for row in rows} == {
        ("0", "class0"),
        ("9", "gull"),
        ("10", "tern"),
        ("11", "new-11"),
    }
    assert [row["status"] == "labelled" for row in rows] == (labels != "").tolist()
    assert {row["name"] for row in cli.rows("export", "--session", 1) if row["truth"] == "class9"} == {"gull"}


@pytest.mark.parametrize("unlabelled", [0, 5])
def test_two_labelled_images_name_a_discovery_only_if_they_are_like_it(unlabelled):
    learner = fac.Learner()
    learner.learn(*blobs(range(2)))
    features, truth = blobs(range(2, 8), seed=1)
    category_of = dict(zip(truth, learner.learn(features).categories, strict=True))

    features, truth = joined(blobs([3, 50, 51, 52], each=2, seed=2), blobs([0], each=5, seed=2))
    learner.learn(features[: 8 + unlabelled], np.where(truth > 0, truth, -1)[: 8 + unlabelled])
    assert learner.names[category_of[3]] == "3"
    assert learner.names[8:] == ("50", "51", "52")


def test_a_label_outweighs_the_features():
    learner, (features, truth) = labelled_learner(), blobs([0, 1], seed=1)
    assert learner.learn(features, 1 - truth).categories.tolist() == (1 - truth).tolist()


def test_the_first_session_needs_no_labels(cli):
    cli("import", save_session("s0.npz", KNOWN), "--session", 0)
    cli("import", save_session("s1.npz", range(5, 11), seed=1), "--session", 1)
    cli("import", save_session("test.npz", range(11), seed=2), "--test")
    assert "use the default method" in cli.refuses("discover", "--method", "fac")
    assert born(cli.json("discover")) == [8, 3]
    assert cli.json("evaluate")["last"] == 100


def test_confidence_is_the_share_that_is_right_and_doubt_is_flagged():
    features, truth = blobs(KNOWN, each=300, noise=2, seed=1)
    predicted = labelled_learner(noise=2).predict(features)
    right = predicted.categories == truth
    assert 0.5 < right.mean() < 0.9
    assert predicted.confidence.mean() == pytest.approx(right.mean(), abs=0.08)
    assert right[predicted.status == "doubtful"].mean() < right[predicted.status == "confident"].mean() - 0.2


def test_strangers_are_unfamiliar():
    learner = labelled_learner()
    assert set(learner.predict(blobs(range(20, 25))[0]).status) == {"unfamiliar"}
    assert np.mean(learner.predict(blobs(KNOWN, seed=1)[0]).status == "confident") > 0.9


def test_row_order_does_not_decide():
    features = blobs(range(4, 20), noise=1.5, seed=1)[0]
    forward, backward = labelled_learner(noise=1.5).learn(features), labelled_learner(noise=1.5).learn(features[::-1])
    assert forward.categories.tolist() == backward.categories[::-1].tolist()
    assert forward.confidence.tolist() == backward.confidence[::-1].tolist()


@pytest.mark.parametrize("method", ["revisit", "fac"])
@pytest.mark.parametrize(("role", "part"), [(role, part) for role, table in ROLES.items() for part in table])
def test_any_part_fits_either_method(method, role, part):
    with_trainer = {"trainer": "proxy", "trainer.batch_size": 16}
    company = {
        ("splitter", "proxy"): with_trainer,
        ("head", "trained"): with_trainer,
        ("counter", "none"): {"clusterer": "affinity"},
    }.get((role, part), {"trainer.tune": "none"} if role == "trainer" and part not in ("none", "pca") else {})
    k = 4 if part in ("centroids", "share", "relabelling") else None  # these must be told
    learner, (features, truth) = (
        labelled_learner(method=method, settings={role: part, **company}),
        blobs(range(5, 12), seed=1),
    )
    # The proxies' fixed threshold suits many classes, relabelling sessions of mostly new images, and Happy's
    # centroids those in which every known class returns.
    least = {"proxy": 0.7, "centroids": 0.7, "relabelling": 0.6}.get(part, 0.8) if role == "splitter" else 0.75
    assert adjusted_rand_score(truth, learner.learn(features, k=k, novel_only=False).categories) > least


def causes_to_refuse(features, labels, groups, k):
    """The messages that a session must be refused with one of, and those that it may be."""
    must, may = [], []
    if not features.any(1).all():
        must.append("only zeros")
    if k and k > len(np.unique(features, axis=0)):
        must.append("distinct image")
    # Rows that a group or a known label takes leave fewer to cluster, and in two columns so do near-identical ones.
    if k and (groups is not None or (labels >= 0).any() or features.shape[1] == 2):
        may.append("clusters cannot be made from 1 distinct image")
    return must, may


def test_degenerate_sessions_are_answered_unless_there_is_a_cause_to_refuse():
    answered = refused = 0
    for seed in range(150):
        random, learner = np.random.default_rng(seed), fac.Learner()
        width = random.choice([2, 32])
        for _ in range(3):
            features, truth = blobs(range(random.integers(1, 5)), random.choice([1, 2, 9]), seed=seed, width=width)
            features[: random.choice([0, 0, 1, 99])] = random.choice([0, 1])
            labels = np.where(random.random(len(truth)) < random.choice([0, 0.3, 1]), truth + random.integers(3), -1)
            groups = random.integers(3, size=len(truth)) if random.random() < 0.2 else None
            k, novel_only = random.choice([None, None, 0, 2]), random.random() < 0.3
            must, may = causes_to_refuse(features, labels, groups, k)
            try:
                learnt, refusal = learner.learn(features, labels, groups=groups, k=k, novel_only=novel_only), None
            except fac.FacError as error:
                refusal = str(error)
            if refusal:
                assert any(cause in refusal for cause in must + may), (seed, refusal)
                refused += 1
                continue
            assert not must, seed
            for result in (learnt, learner.predict(features)):
                assert set(result.categories) <= set(range(len(learner.names)))
                assert np.all((result.confidence >= 0) & (result.confidence <= 1))
            assert [learner.names[c] for c in learnt.categories[labels >= 0]] == [str(n) for n in labels[labels >= 0]]
            answered += 1
    assert answered > refused > 0
