"""Devices, with two simulated GPUs."""

import sys

import pytest
import torch

from core import devices
from core.devices import best_device, device_name, on_device, seeded, synchronize
from core.errors import InputError


@pytest.fixture
def two_gpus(monkeypatch):
    monkeypatch.setattr(devices, "_torch_is_built_for_cpu", lambda: False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: torch.device("cuda"))
    monkeypatch.setattr(torch.accelerator, "device_count", lambda: 2)


@pytest.mark.parametrize(
    ("requested", "expected"), [("auto", "cuda:0"), ("cuda", "cuda:0"), (" CUDA:1", "cuda:1"), ("cpu", "cpu")]
)
def test_a_device_is_named_with_its_index(two_gpus, requested, expected):
    with on_device(requested):
        assert device_name() == expected
        assert best_device().type == torch.device(expected).type


def test_the_name_follows_the_gpu_that_the_caller_made_current(two_gpus, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 1)
    with on_device("cuda"):
        assert device_name() == "cuda:1"


@pytest.mark.parametrize(("requested", "cause"), [("cuda:2", "finds no device cuda:2"), ("gpu", "no device 'gpu'")])
def test_a_missing_device_is_refused(two_gpus, requested, cause):
    with pytest.raises(InputError, match=cause), on_device(requested):
        device_name()


@pytest.mark.parametrize(("requested", "cpu_build"), [("cpu", False), ("auto", True)])
def test_the_cpu_is_named_without_torch(monkeypatch, requested, cpu_build):
    monkeypatch.setattr(devices, "_torch_is_built_for_cpu", lambda: cpu_build)
    monkeypatch.setitem(sys.modules, "torch", None)
    with on_device(requested):
        assert device_name() == "cpu"


def test_a_timer_waits_for_the_gpu_that_it_times(monkeypatch):
    waited_for = []
    monkeypatch.setattr(torch.accelerator, "synchronize", waited_for.append)
    synchronize(torch.device("cpu"))
    synchronize(torch.device("cuda:1"))
    assert waited_for == [torch.device("cuda:1")]


def test_seeding_restores_every_generator_of_the_caller(two_gpus, monkeypatch):
    states = {0: "first", 1: "second"}
    monkeypatch.setattr(torch.cuda, "get_rng_state", states.get)
    monkeypatch.setattr(torch.cuda, "set_rng_state", lambda state, gpu: states.update({gpu: state}))
    monkeypatch.setattr(torch.cuda, "manual_seed_all", lambda seed: states.update(dict.fromkeys(states, seed)))
    before = torch.get_rng_state()
    with seeded(7):
        assert states == {0: 7, 1: 7}
        drawn = torch.rand(3)
    assert states == {0: "first", 1: "second"}
    assert torch.equal(torch.get_rng_state(), before)
    assert torch.equal(drawn, torch.rand(3, generator=torch.Generator().manual_seed(7)))
