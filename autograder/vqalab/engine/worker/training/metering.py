"""Counting the work of every operator that torch runs, forward and backward."""

import functools
import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from vqalab.engine.model.work import Work
from vqalab.engine.worker.confining.supervision import OutOfTime

Flops = Callable[[tuple, Any], int]  # from an operator's arguments and its result


class OverBudget(OutOfTime):
    """Raised by the operator that passes a meter's limit, and by each later one."""


class WorkMeter(TorchDispatchMode):
    """Within `with WorkMeter() as meter`, `meter.work` counts what torch does in this thread."""

    def __init__(self, most_seconds: float = math.inf) -> None:
        super().__init__()
        self.work, self._most_seconds = Work(), most_seconds

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or torch would wrap each call, and slow it further

    def __torch_dispatch__(
        self, func: Any, types: Any, args: tuple = (), kwargs: dict | None = None
    ) -> Any:
        tariff, work, kwargs = _tariff_of(func), self.work, kwargs or {}
        if tariff.is_composite:  # it arrives whole only in inference mode
            with self:
                return func.decompose(*args, **kwargs)
        result = func(*args, **kwargs)
        work.calls += 1
        if tariff.first_read is not None:
            work.numbers += _numbers_in((*args[tariff.first_read :], result))
        if tariff.flops:
            work.flops += tariff.flops(args, result)
        if work.seconds > self._most_seconds:
            raise OverBudget
        return result


def _numbers_in(values: Iterable[Any]) -> int:
    total = 0
    for value in values:
        if isinstance(value, Tensor):
            total += value.numel()
        elif isinstance(value, list | tuple):
            total += _numbers_in(value)
    return total


def _product(left: int) -> Flops:
    """Each number of the result takes a row of the argument in this place."""
    return lambda args, result: 2 * result.numel() * args[left].shape[-1]


def _convolution(inputs: Tensor, weight: Tensor, outputs: Tensor, is_transposed: bool) -> int:
    return 2 * (inputs if is_transposed else outputs).numel() * math.prod(weight.shape[1:])


def _convolution_backward(args: tuple, _: Any) -> int:
    gradient, inputs, weight, is_transposed, is_wanted = *args[:3], args[7], args[10]
    return sum(is_wanted[:2]) * _convolution(inputs, weight, gradient, is_transposed)


def _attention(query: int, products: int) -> Flops:
    return lambda args, _: 2 * products * args[query].numel() * args[query + 1].shape[-2]


def _recurrence(passes: int) -> Flops:
    """Each word meets both weight matrices."""
    return lambda args, _: 2 * passes * math.prod(args[0].shape[:-1]) * _numbers_in(args[1:3])


_FLOPS: dict[str, Flops] = {
    **dict.fromkeys(["mm", "bmm", "mv"], _product(0)),
    **dict.fromkeys(["addmm", "addmm_", "baddbmm", "baddbmm_", "addmv", "addmv_"], _product(1)),
    "convolution": lambda args, result: _convolution(args[0], args[1], result, args[6]),
    "convolution_backward": _convolution_backward,
    "_scaled_dot_product_flash_attention_for_cpu": _attention(query=0, products=2),
    "_scaled_dot_product_flash_attention_for_cpu_backward": _attention(query=1, products=5),
    "mkldnn_rnn_layer": _recurrence(passes=1),
    "mkldnn_rnn_layer_backward": _recurrence(passes=2),
}
# Of their first argument, which may be the whole data set, these touch only some rows, or none.
_LOOK_UPS = {"index", "index_select", "gather", "take", "embedding", "_embedding_bag"}
_UNDECLARED_VIEWS = {"_unsafe_view"}


class _Tariff(NamedTuple):
    is_composite: bool
    first_read: int | None  # the first argument whose numbers count; a view moves no numbers
    flops: Flops | None


@functools.cache
def _tariff_of(operator: Any) -> _Tariff:
    name = operator.overloadpacket.__name__
    is_composite = torch._C._dispatch_has_kernel(operator.name()) and (
        operator.has_kernel_for_dispatch_key(torch._C.DispatchKey.CompositeImplicitAutograd)
        and not operator.has_kernel_for_dispatch_key(torch._C.DispatchKey.CPU)
    )
    if operator.is_view or name in _UNDECLARED_VIEWS:
        return _Tariff(is_composite, None, None)
    is_look_up = name in _LOOK_UPS or name.startswith("new_")
    return _Tariff(is_composite, int(is_look_up), _FLOPS.get(name))
