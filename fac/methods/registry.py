"""The name tables: which parts exist for each role. A part is imported when a method first names it."""

import re
from collections.abc import Callable, Container, Mapping
from dataclasses import MISSING, dataclass, fields, is_dataclass
from pkgutil import resolve_name
from typing import TypeVar

from fac.core.errors import FacError, unknown
from fac.methods.user_parts.adapter import Adapter
from fac.methods.user_parts.clusterer import UserClusterer
from fac.methods.user_parts.counter import UserCounter
from fac.methods.user_parts.head import UserHead
from fac.methods.user_parts.source import code_digests
from fac.methods.user_parts.splitter import UserSplitter
from fac.methods.user_parts.trainer import UserTrainer

T = TypeVar("T")

# By role and name, each part's module under fac.methods, and its class. Stores hold these names, so none may change.
ROLES: dict[str, dict[str, str]] = {
    "grouper": {"none": "grouping.bursts:SingleRows", "bursts": "grouping.bursts:Bursts"},
    "metric": {"plain": "whitening.whitened:PlainMetric", "whitened": "whitening.whitened:WhitenedMetric"},
    "splitter": {
        "evidence": "novelty.evidence:EvidenceSplitter",
        "proxy": "novelty.proxy:ProxySplitter",
        "centroids": "novelty.given_count:CentroidSplitter",
        "share": "novelty.given_count:ShareSplitter",
        "relabelling": "novelty.given_count:RelabellingSplitter",
    },
    "counter": {
        "none": "counting.none:NoCount",
        "merge-distance": "counting.merge_distance:MergeDistance",
        "graph": "counting.graph:GraphCount",
    },
    "clusterer": {
        "kmeans": "clustering.kmeans:KMeans",
        "leiden": "clustering.leiden:Leiden",
        "affinity": "clustering.affinity:AffinityPropagation",
        "pairwise": "clustering.objectives:Pairwise",
        "self-labelling": "clustering.objectives:SelfLabelling",
        "self-distillation": "clustering.objectives:SelfDistillation",
        "rank-statistics": "clustering.objectives:RankStatistics",
    },
    "reviser": {"none": "mixture.reviser:NoRevision", "split-merge": "mixture.reviser:SplitMerge"},
    "trainer": {
        "none": "trainers.frozen:Frozen",
        "proxy": "trainers.proxy:ProxyTrainer",
        "slca": "trainers.continual:SlowLearner",
        "lwf": "trainers.continual:LwF",
        "frost": "trainers.continual:FRoST",
        "coda-prompt": "trainers.coda_prompt:CodaPrompt",
        "dual-ranking": "trainers.dual_ranking:DualRanking",
        "grow-and-merge": "trainers.grow_and_merge:GrowAndMerge",
        "metagcd": "trainers.metagcd:MetaGCD",
        "promptccd": "trainers.promptccd:PromptCCD",
        "happy": "trainers.happy:Happy",
        "pca": "trainers.frozen:PrincipalComponents",
    },
    "memory": {"gaussian": "memory.low_rank:GaussianMemory"},
    "head": {
        "mixture": "heads.mixture:MixtureHead",
        "linear": "heads.linear:LinearHead",
        "subspace": "heads.subspace:SubspaceHead",
        "lenient-subspace": "heads.subspace:LenientSubspaceHead",
        "ncm": "heads.prototype:NearestMean",
        "cosine": "heads.prototype:CosineHead",
        "trained": "heads.prototype:TrainedHead",
        "fecam": "heads.fecam:FeCAM",
        "ranpac": "heads.ranpac:RanPAC",
        "variational": "heads.variational:VariationalHead",
    },
}
# The roles that a user's own part can fill.
ADAPTERS: dict[str, type[Adapter]] = {
    "splitter": UserSplitter,
    "counter": UserCounter,
    "clusterer": UserClusterer,
    "trainer": UserTrainer,
    "head": UserHead,
}


@dataclass(frozen=True)
class RegisteredPart:
    kind: type
    digests: Mapping[str, str]  # of a user's own part, from `code_digests`; empty for one of fac's


_USERS_PARTS: dict[str, dict[str, RegisteredPart]] = {role: {} for role in ROLES}


def find_part(role: str, name: str) -> RegisteredPart:
    if name in ROLES[role]:
        return RegisteredPart(resolve_name(f"fac.methods.{ROLES[role][name]}"), {})
    if name in _USERS_PARTS[role]:
        return _USERS_PARTS[role][name]
    error = unknown(role, name, [*ROLES[role], *_USERS_PARTS[role]])
    raise FacError(f"{error} (one of your own needs --plugin FILE)") if role in ADAPTERS else error


def register(role: str, name: str) -> Callable[[type[T]], type[T]]:
    """A decorator that makes a dataclass of settings the part of that name.

    ``role`` is ``"splitter"``, ``"counter"``, ``"clusterer"``, ``"trainer"`` or ``"head"``.
    """
    if role not in ADAPTERS:
        raise unknown("role for a part of your own", role, ADAPTERS)
    check_new_name(role, name, ROLES[role])

    def add(kind: type[T]) -> type[T]:
        if not is_dataclass(kind) or any(field.default is MISSING or field.name == "code" for field in fields(kind)):
            raise FacError(f"{kind.__name__} must be a dataclass whose fields all have defaults, and none named code")
        for method in ADAPTERS[role].needs:
            if not callable(getattr(kind, method, None)):
                raise FacError(f"{kind.__name__} needs a method {method} to be a {role}")
        _USERS_PARTS[role][name] = RegisteredPart(kind, code_digests(kind))
        return kind

    return add


def check_new_name(kind: str, name: str, taken: Container[str]) -> None:
    if name in taken or not re.fullmatch(r"\w[\w.+-]{0,59}", name):
        raise FacError(f"{name!r} cannot name a new {kind}; use letters, digits and dashes, and no name of fac's own")
