"""Helpers for the nests of tensors that operators take and return."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree

_WORDS = 1 << 22  # hashed at a time
_UNINITIALISED = ("empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided")


def leaves(nest: Any) -> list[torch.Tensor]:
    return [leaf for leaf in pytree.tree_leaves(nest) if isinstance(leaf, torch.Tensor)]


def map_tensors(function: Callable[[torch.Tensor], Any], nest: Any) -> Any:
    return pytree.tree_map_only(torch.Tensor, function, nest)


def same_layout(a: Any, b: Any) -> bool:
    """Whether one nest's values can be copied into the other's buffers."""

    def layout(nest: Any) -> str:
        return repr(map_tensors(lambda tensor: (tuple(tensor.shape), tensor.dtype), nest))

    return layout(a) == layout(b)


def _writable(tensor: torch.Tensor) -> torch.Tensor:
    """Each element once, where the tensor is broadcast."""
    return tensor.detach()[tuple(slice(None if step else 1) for step in tensor.stride())]


def copy_into(destination: Any, source: Any) -> None:
    for target, values in zip(leaves(destination), leaves(source), strict=True):
        if target is not values:
            region = _writable(target)
            region.copy_(values.detach()[tuple(slice(size) for size in region.shape)])


def duplicate(tensor: torch.Tensor) -> torch.Tensor:
    """A copy with the same strides, which `clone` keeps only for dense tensors."""
    copy = tensor.new_empty_strided(tensor.shape, tensor.stride())
    copy_into(copy, tensor)
    return copy.requires_grad_(tensor.requires_grad)


def poison(nest: Any) -> None:
    for tensor in leaves(nest):
        inexact = tensor.is_floating_point() or tensor.is_complex()
        _writable(tensor).fill_(float("nan") if inexact else 0x5B)


class _PoisonNewTensors(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if getattr(func, "__name__", "") in _UNINITIALISED:
            poison(result)
        return result


@contextmanager
def poisoned_allocations() -> Iterator[None]:
    """Otherwise `torch.empty` may hand a variant memory that already holds the right answer."""
    with _PoisonNewTensors():
        yield


@lru_cache(maxsize=2)
def _weights(device: torch.device) -> torch.Tensor:
    generator = torch.Generator(device).manual_seed(0)
    return torch.randint(1 << 62, (_WORDS,), generator=generator, device=device) * 2 + 1


def fingerprint(tensor: torch.Tensor) -> tuple[int, ...]:
    """A hash of the bytes, computed where they are. Any change to one word changes it."""
    data = tensor.detach().contiguous().reshape(-1).view(torch.uint8)
    if data.numel() % 4 == 0 and data.storage_offset() % 4 == 0 and data.numel():
        data = data.view(torch.int32)
    weights = _weights(tensor.device)
    sums = [(part * weights[: len(part)]).sum() for part in data.split(_WORDS)]
    return tuple(torch.stack(sums).tolist())
