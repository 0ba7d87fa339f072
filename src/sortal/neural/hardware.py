"""Using the machine well, without leaving torch's global state changed."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from sortal.encoders.choice import device
from sortal.settings import Settings


def half_precision() -> torch.dtype | None:
    """The type for mixed precision, or None where it would be emulated and so slower."""
    if device() == "cpu":
        features = torch.cpu.get_capabilities()
        return torch.bfloat16 if features.get("avx512_bf16") or features.get("amx_bf16") else None
    if device() == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False):
        return torch.bfloat16
    return torch.float16


def mixed_precision() -> torch.autocast:
    kind = half_precision()
    return torch.autocast(device(), kind, enabled=kind is not None)


def out_of_memory(error: RuntimeError) -> bool:
    # Only CUDA has an error type for it.
    return "out of memory" in str(error).lower() or "can't allocate memory" in str(error)


def reseed(seed: int) -> None:
    torch.default_generator.manual_seed(seed)
    if device() != "cpu":
        torch.get_device_module(device()).manual_seed(seed)


@contextmanager
def borrowed(settings: Settings) -> Iterator[None]:
    """torch with this run's seed and threads."""
    threads, gpu = torch.get_num_threads(), device() != "cpu"
    devices = [torch.cuda.current_device() if device() == "cuda" else 0] if gpu else []
    with torch.random.fork_rng(devices, device_type=device() if gpu else "cuda"):
        torch.set_num_threads(settings.thread_count)
        reseed(settings.seed)
        try:
            yield
        finally:
            torch.set_num_threads(threads)
