"""What docs/architecture.md says of the code's shape, beyond the layers that import-linter holds."""

import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from conftest import blobs

import fac
from fac.methods.registry import ROLES

ROOT = Path(__file__).parents[1]
CODE = "".join(path.read_text("utf-8") for path in sorted((ROOT / "fac").rglob("*.py")))
PAGE = (ROOT / "docs" / "architecture.md").read_text("utf-8")


def test_no_class_name_means_two_things():
    names = Counter(re.findall(r"^ *class (\w+)[(:]", CODE, re.MULTILINE))
    assert names["Learner"] == 1
    assert [name for name, count in names.items() if count > 1] == []


def test_each_role_has_one_folder_of_its_own():
    folders = [{part.partition(".")[0] for part in parts.values()} for parts in ROLES.values()]
    assert [len(of_role) for of_role in folders] == [1] * len(ROLES)
    assert len(set().union(*folders)) == len(ROLES)


@pytest.mark.parametrize("folder", sorted(path.parent.name for path in ROOT.glob("fac/*/**/__init__.py")))
def test_the_page_has_every_folder(folder):
    assert f"{folder}/`" in PAGE


def test_every_file_that_the_page_or_the_code_names_is_there():
    named = set(re.findall(r"\b(?:fac|tests|tools|docs)/[\w/-]+\.(?:py|md)", PAGE + CODE))
    assert "fac/learner/pipeline.py" in named
    assert [name for name in named if not (ROOT / name).exists()] == []


def test_a_discover_with_nothing_to_do_loads_no_slow_library(tmp_path):
    features, classes = blobs(range(3))
    np.savez(tmp_path / "known.npz", features=features, labels=classes)
    fac.import_features(tmp_path / "known.npz", 0, store=tmp_path / "store")
    fac.discover(store=tmp_path / "store")
    program = "import fac, sys; fac.discover(store='store'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert {"h5py", "scipy", "sklearn", "torch", "faiss"} & set(loaded.stdout.split()) == {"h5py"}
