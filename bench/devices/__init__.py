"""The devices that the harness runs on, and the choice among them."""

import os
from typing import TYPE_CHECKING

from wavebench.bench.settings import Settings
from wavebench.codegen.binary import Binaries
from wavebench.codegen.errors import InputError
from wavebench.codegen.library import Library

if TYPE_CHECKING:
    from wavebench.bench.devices.device import Device


def gpu_backend() -> str | None:
    """`cuda` or `rocm`, if torch can use one."""
    import torch

    if not torch.cuda.is_available():
        return None
    return "rocm" if torch.version.hip else "cuda"


def choose_backend(settings: Settings) -> str:
    """Call this before an operator's file is imported: Triton's mode is fixed at its import."""
    backend = settings.device
    if backend in ("auto", "cuda", "rocm"):
        found = gpu_backend()
        if backend != "auto" and backend != found:
            import torch

            cause = f"torch {torch.__version__} sees {f'a {found} GPU' if found else 'no GPU'}"
            raise InputError(f"--device {backend}: {cause}; `wavebench doctor` says more")
        backend = found or "auto"
    os.environ["TRITON_INTERPRET"] = "0" if backend in ("cuda", "rocm") else "1"
    return backend


def open_device(
    backend: str, settings: Settings, library: Library | None, binaries: Binaries
) -> "Device":
    from wavebench.bench.devices.cpu import CpuDevice
    from wavebench.bench.devices.gpu import GpuDevice

    device: Device
    if backend in ("cuda", "rocm"):
        device = GpuDevice(binaries)
    else:
        device = CpuDevice(settings.wave or (library.waves[0] if library else 32))
    if settings.wave not in (None, device.target.wave):
        raise InputError(f"--wave {settings.wave}: this device runs wave{device.target.wave}")
    if settings.require_gpu and device.software:
        raise InputError(f"a GPU is required, and there is only {device.describe()['device']}")
    return device
