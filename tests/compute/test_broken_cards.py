"""Cards that crash a library or are full, played by stand-ins for faiss-gpu and the driver."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from conftest import blobs

import fac
from fac.backbone.hardware import choose_hardware
from fac.compute.engines import CpuEngine, TorchEngine, choose_engine
from fac.core.devices import cuda_fault, faiss_gpu_fault, note_fallback

pytestmark = pytest.mark.skipif(
    torch.cuda.is_available() or sys.platform != "linux", reason="the stand-ins need Linux without a GPU"
)

_ABORTING = """
import os, sys, faiss
def abort():
    print("Faiss assertion 'err__ == cudaSuccess' failed; CUDA error 209 no kernel image", file=sys.stderr, flush=True)
    os._exit(134)
faiss.StandardGpuResources = abort
"""
_SMALL = """
import faiss, threading
def knn_gpu(resources, queries, rows, k, **options):
    if len(rows) > 8:
        raise RuntimeError("StandardGpuResources: alloc fail type TemporaryMemoryOverflow (cudaMalloc error [2])")
    return faiss.knn(queries, rows, k)
def index_cpu_to_gpu(*arguments):
    raise RuntimeError("StandardGpuResources: alloc fail type FlatData (cudaMalloc error out of memory [2])")
faiss.StandardGpuResources, faiss.knn_gpu, faiss.index_cpu_to_gpu = threading.Lock, knn_gpu, index_cpu_to_gpu
"""


@pytest.fixture(autouse=True)
def machine(tmp_path, monkeypatch):
    """A folder whose programs and sitecustomize.py every new process finds. It has a driver."""
    folder = tmp_path / "machine"
    folder.mkdir()
    (folder / "nvidia-smi").touch(0o755)
    for name in ("PATH", "PYTHONPATH"):
        monkeypatch.setenv(name, str(folder), prepend=os.pathsep)
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder))
    for remembered in (cuda_fault, faiss_gpu_fault, note_fallback):
        remembered.cache_clear()
    yield folder
    for remembered in (cuda_fault, faiss_gpu_fault, note_fallback):
        remembered.cache_clear()


def test_a_faiss_that_aborts_on_the_card_does_not_end_the_command(copied, machine):
    (machine / "sitecustomize.py").write_text(_ABORTING)
    done = subprocess.run([sys.executable, "-m", "fac", "discover"], capture_output=True, text=True, check=False)
    assert done.returncode == 0
    assert done.stderr.count("no kernel image), so the CPU is used") == 1
    assert fac.evaluate(device="cpu").last > 95


def test_a_card_that_torch_cannot_use_is_passed_over_unless_it_is_asked_for(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)  # so the child process really tries one
    assert choose_hardware("auto").device.type == "cpu"
    assert isinstance(choose_engine("auto"), CpuEngine)
    assert caplog.text.count("cannot run on the CUDA GPU") == 1
    for choose in (choose_hardware, choose_engine):
        with pytest.raises(fac.FacError, match=r"cannot run on the CUDA GPU \(\w+Error: .*--device cpu"):
            choose("cuda")


def test_a_full_card_hands_faiss_work_to_the_cpu_and_is_probed_once(machine, monkeypatch, caplog):
    import faiss

    (machine / "sitecustomize.py").write_text(_SMALL)
    for name in ("StandardGpuResources", "knn_gpu", "index_cpu_to_gpu"):
        monkeypatch.setattr(faiss, name, None, raising=False)
    exec(_SMALL, {})
    engine, rows = choose_engine("auto"), blobs(range(4))[0]
    np.testing.assert_array_equal(engine.nearest(rows, 3).indices, CpuEngine().nearest(rows, 3).indices)
    found, expected = (each.lloyd(rows, rows[None, :4], 5).clusters for each in (engine, CpuEngine()))
    np.testing.assert_array_equal(found, expected)
    assert caplog.text.count("too little free memory") == 1
    assert pickle.loads(pickle.dumps(fac.Learner())).learn(rows).categories.max() == 3  # though a lock has no pickle

    (machine / "sitecustomize.py").write_text(_ABORTING)
    faiss_gpu_fault.cache_clear()
    assert faiss_gpu_fault() is None


def test_a_full_card_hands_torch_work_to_the_cpu(monkeypatch):
    def full(*_):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")

    monkeypatch.setattr("fac.compute.engines.torch_neighbours", full)
    rows = blobs(range(4))[0]
    np.testing.assert_array_equal(TorchEngine().nearest(rows, 3).indices, CpuEngine().nearest(rows, 3).indices)
