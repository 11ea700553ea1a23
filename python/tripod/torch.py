"""PyTorch operators from WGSL kernels.

    @tripod.torch.operator("demo::softplus", forward, backward)
    def softplus(x: torch.Tensor, beta: float = 1.0) -> tripod.torch.Plan:
        return tripod.torch.Plan({"y": torch.empty_like(x)}, over=x.numel())

Each pass is a `torch.library.custom_op`, so `torch.compile` traces round the kernels and never into them.
"""

import contextlib
import dataclasses
import inspect
import types
import typing
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import tripod

try:
    import torch
    import torch.compiler.config
    from torch import Tensor
except ModuleNotFoundError as error:
    if error.name != "torch":
        raise
    raise ModuleNotFoundError("tripod.torch needs PyTorch: run `pip install torch`", name="torch") from None

__all__ = ["Plan", "device", "operator", "using"]

_Grid = int | Sequence[int]


@dataclasses.dataclass(frozen=True)
class Plan:
    """What an operator's kernels need beside its arguments.

    `bindings` has a new tensor for each output, and a value for each uniform that is not an argument. The grid is
    `over` that many invocations, or that many `groups`. The backward kernel has the same, unless it has its own.
    """

    bindings: Mapping[str, Any]
    _: dataclasses.KW_ONLY
    over: _Grid | None = None
    groups: _Grid | None = None
    backward_over: _Grid | None = None
    backward_groups: _Grid | None = None

    def __post_init__(self) -> None:
        if (self.over is None) == (self.groups is None):
            raise TypeError("a Plan takes either `over` or `groups`")
        if self.backward_over is not None and self.backward_groups is not None:
            raise TypeError("a Plan takes `backward_over` or `backward_groups`, and not both")


def operator(
    name: str, forward: tripod.Kernel, backward: tripod.Kernel | None = None
) -> Callable[[Callable[..., Plan]], torch.library.CustomOpDef]:
    """Turns a function that returns a `Plan` into the PyTorch operator `name`, such as "mine::softplus".

    The function's annotated parameters are the operator's, and each goes to the binding of its name. It may look at a
    tensor's shape and type but not at its values, since it also runs on tensors that have none.

    The operator returns `forward`'s `read_write` buffers, in the order of their bindings. `backward` binds `grad_NAME`
    to read an output's gradient, or to add to an input's, which starts at zero. Any input or output that it binds is
    saved for it.
    """
    if name.count("::") != 1:
        raise ValueError(f"an operator's name has a namespace, as in `mine::softplus`, and `{name}` does not")
    for kernel in (forward,) if backward is None else (forward, backward):
        if not isinstance(kernel, tripod.Kernel):
            raise TypeError(f"{name}: expected a tripod.Kernel, not {type(kernel).__name__}")

    def define(function: Callable[..., Plan]) -> torch.library.CustomOpDef:
        forward_pass = _Forward(name, function, forward)
        if backward is not None:
            backward_pass = _Backward(forward_pass, backward)
            forward_pass.op.register_autograd(backward_pass.differentiate, setup_context=backward_pass.save)
        return forward_pass.op

    return define


# The device of each open `using` block. Threads and tasks may leave theirs in any order.
_cpus = {object(): "cpu"}


def device(where: torch.device | str) -> tripod.Device:
    """The device on which operators run for tensors that are at `where`. Profile it, or launch on it yourself."""
    place = torch.device(where)
    if place.type == "cpu":
        return tripod.open(list(_cpus.values())[-1])
    if place.type == "cuda":
        return tripod.open(f"cuda:{torch.cuda.current_device() if place.index is None else place.index}")
    raise ValueError(f"Tripod shares memory with PyTorch only on cpu and cuda, and not on {place}")


@contextlib.contextmanager
def using(name: str) -> Iterator[tripod.Device]:
    """Inside it, operators on CPU tensors run on `name`, such as "cpu:check". That holds for every thread."""
    if name.partition(":")[0].strip().lower() != "cpu" or "," in name:
        raise ValueError(f"CPU tensors need one CPU device, such as `cpu:check`, and not `{name}`")
    chosen, block = tripod.open(name), object()
    _cpus[block] = name
    try:
        yield chosen
    finally:
        del _cpus[block]


class _Kernel:
    """A kernel, with its bindings sorted by what they take."""

    def __init__(self, kernel: tripod.Kernel) -> None:
        self.kernel = kernel
        self.names = [it.name for it in kernel.bindings]
        self.buffers = [it.name for it in kernel.bindings if it.kind in ("read", "read_write")]
        self.written = [it.name for it in kernel.bindings if it.kind == "read_write"]

    def launch(self, place: torch.device, values: Mapping[str, Any], over: Any, groups: Any) -> None:
        call = self.kernel(**{name: values[name] for name in self.names if name in values})
        device(place).launch(call.groups(groups) if over is None else call.over(over))


class _Forward:
    """The operator itself."""

    def __init__(self, name: str, function: Callable[..., Plan], kernel: tripod.Kernel) -> None:
        self.name, self.function, self.kernel = name, function, _Kernel(kernel)
        self.parameters = list(inspect.signature(function, eval_str=True).parameters.values())
        self.names = [it.name for it in self.parameters]
        self.defaults = {it.name: it.default for it in self.parameters if it.default is not it.empty}
        self.inputs = [it.name for it in self.parameters if it.annotation is Tensor]
        self.outputs = self.kernel.written
        self.bound = set(self.kernel.names)
        self.check()
        self.op = _custom_op(name, self.run, self.fake, self.parameters, len(self.outputs))
        self.op.__doc__ = function.__doc__

    def check(self) -> None:
        kernel = f"{self.name}: kernel `{self.kernel.kernel.name}`"
        for it in self.parameters:
            if it.name not in self.inputs and _mentions_tensor(it.annotation):
                raise TypeError(f"{self.name}: `{it.name}` must be one Tensor, and not optional or a list")
        if not self.inputs:
            raise TypeError(f"{self.name}: no parameter is annotated as a Tensor, so there is no device to follow")
        if not self.outputs:
            raise TypeError(f"{kernel} has no `read_write` binding, so there is nothing to return")
        for name in self.kernel.buffers:
            if name in self.outputs and name in self.names:
                raise TypeError(f"{kernel} may write `{name}`, but an operator cannot change its inputs")
            if name not in self.outputs and name not in self.inputs:
                raise TypeError(f"{kernel} reads `{name}`, but no Tensor parameter has that name")

    def by_name(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        """PyTorch leaves out the arguments that have their default values."""
        return {**self.defaults, **dict(zip(self.names, args, strict=False)), **kwargs}

    def place(self, arguments: Mapping[str, Any]) -> torch.device:
        first = self.inputs[0]
        place = arguments[first].device
        for name in self.inputs:
            if arguments[name].device != place:
                raise ValueError(f"{self.name}: `{name}` is on {arguments[name].device}, but `{first}` is on {place}")
        return place

    def plan(self, arguments: Mapping[str, Any]) -> Plan:
        plan = self.function(**arguments)
        if not isinstance(plan, Plan):
            raise TypeError(f"{self.name}: its function must return a Plan, and not {type(plan).__name__}")
        for name in self.outputs:
            if not isinstance(plan.bindings.get(name), Tensor):
                raise TypeError(f"{self.name}: its Plan needs a new tensor for the output `{name}`")
        for name, value in plan.bindings.items():
            if name not in self.bound:
                raise TypeError(f"{self.name}: its Plan has `{name}`, which no kernel binds")
            if name not in self.outputs and (name in self.inputs or isinstance(value, Tensor)):
                raise TypeError(f"{self.name}: `{name}` is no output, and a Plan holds no other tensors")
        return plan

    def prepare(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[torch.device, dict[str, Any], Plan]:
        arguments = self.by_name(args, kwargs)
        place = self.place(arguments)
        arguments.update({name: arguments[name].contiguous() for name in self.inputs})
        return place, arguments, self.plan(arguments)

    def fake(self, *args: Any, **kwargs: Any) -> list[Tensor]:
        _, _, plan = self.prepare(args, kwargs)
        return [plan.bindings[name] for name in self.outputs]

    def run(self, *args: Any, **kwargs: Any) -> list[Tensor]:
        place, arguments, plan = self.prepare(args, kwargs)
        outputs = [plan.bindings[name] for name in self.outputs]
        if _any_elements(outputs):
            self.kernel.launch(place, {**arguments, **plan.bindings}, plan.over, plan.groups)
        return outputs


class _Backward:
    """An operator's gradient: a second operator, and autograd's calls to it.

    The second takes the saved outputs and the outputs' gradients, and then the arguments of the first. An input
    that the kernel does not read is not saved, and is passed as one element that is expanded to its shape.
    """

    def __init__(self, forward: _Forward, kernel: tripod.Kernel) -> None:
        self.forward, self.kernel = forward, _Kernel(kernel)
        buffers = self.kernel.buffers
        self.saved_inputs = [name for name in forward.inputs if name in self.kernel.names]
        self.saved_outputs = [name for name in forward.outputs if name in buffers]
        self.differentiable_inputs = [name for name in forward.inputs if f"grad_{name}" in buffers]
        self.differentiable_outputs = [name for name in forward.outputs if f"grad_{name}" in buffers]
        self.given = self.saved_outputs + [f"grad_{name}" for name in self.differentiable_outputs]
        self.results = [f"grad_{name}" for name in self.differentiable_inputs]
        self.check()
        forward.bound.update(self.kernel.names)

        # They are not in a list, since autograd does not look into one that holds a None.
        first = {"__layout": str} | {f"__{name}": Tensor | None for name in self.given}
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        parameters = [inspect.Parameter(name, kind, annotation=it) for name, it in first.items()] + forward.parameters
        self.op = _custom_op(f"{forward.name}_backward", self.run, self.fake, parameters, len(self.results))
        self.op.register_autograd(self.refuse_second_derivative)

        # torch.compile keeps backward graphs on disk, under a key that lacks the defaults and what this kernel binds.
        # The tag adds those, and `run` catches a graph that was found without the tag.
        self.layout = " ".join(self.saved_inputs + self.given + self.results)
        tag = f"[tripod {tripod.__version__} {forward.name} {forward.defaults} {self.layout}]"
        if tag not in torch.compiler.config.cache_key_tag:
            torch.compiler.config.cache_key_tag += tag

    def check(self) -> None:
        kernel = f"{self.forward.name}: kernel `{self.kernel.kernel.name}`"
        for name in self.kernel.buffers:
            if name not in self.saved_inputs + self.given + self.results:
                raise TypeError(f"{kernel} binds `{name}`, which is no input or output, nor `grad_` and one of those")
            # A saved output may be `read_write`, so that both kernels can share its declaration.
            if name not in self.saved_outputs and (name in self.results) != (name in self.kernel.written):
                access = "read_write" if name in self.results else "read"
                raise TypeError(f"{kernel} must declare `{name}` as `var<storage, {access}>`")
        if not self.differentiable_outputs:
            raise TypeError(f"{kernel} reads no output's gradient, such as `grad_{self.forward.outputs[0]}`")
        if not self.differentiable_inputs:
            raise TypeError(f"{kernel} writes no input's gradient, such as `grad_{self.forward.inputs[0]}`")

    def save(self, ctx: Any, inputs: Sequence[Any], output: Any, keyword_only_inputs: Any = None) -> None:
        forward = self.forward
        arguments = forward.by_name(inputs, keyword_only_inputs or {})
        outputs = dict(zip(forward.outputs, _several(output), strict=True))
        tensors = {name: arguments.pop(name) for name in forward.inputs} | outputs
        ctx.save_for_backward(*(tensors[name] for name in self.saved_inputs + self.saved_outputs))
        ctx.mark_non_differentiable(*(it for name, it in outputs.items() if name not in self.differentiable_outputs))
        # Otherwise autograd would fill a gradient with zeros even for an integer output.
        ctx.set_materialize_grads(False)
        ctx.scalars = arguments
        ctx.unsaved = {
            it: (tensors[it].shape, tensors[it].dtype) for it in forward.inputs if it not in self.saved_inputs
        }

    def differentiate(self, ctx: Any, *output_grads: Tensor | None) -> tuple[Tensor | None, ...]:
        forward = self.forward
        needed = dict(zip(forward.names, ctx.needs_input_grad, strict=False))
        grads = [
            it for name, it in zip(forward.outputs, output_grads, strict=True) if name in self.differentiable_outputs
        ]
        present = [it for it in grads if it is not None]
        if not present or not any(needed[name] for name in self.differentiable_inputs):
            return (None,) * len(needed)
        saved = dict(zip(self.saved_inputs + self.saved_outputs, ctx.saved_tensors, strict=True))
        given = [saved.pop(name) for name in self.saved_outputs] + grads
        for name, (shape, dtype) in ctx.unsaved.items():
            saved[name] = present[0].new_empty((), dtype=dtype).expand(shape)
        results = _several(self.op(self.layout, *given, **saved, **ctx.scalars))
        by_input = dict(zip(self.differentiable_inputs, results, strict=True))
        return tuple(by_input.get(name) if is_needed else None for name, is_needed in needed.items())

    def fake(self, layout: str, /, *args: Any, **kwargs: Any) -> list[Tensor]:
        arguments = self.forward.by_name(args[len(self.given) :], kwargs)
        return [arguments[name].new_empty(arguments[name].shape) for name in self.differentiable_inputs]

    def run(self, layout: str, /, *args: Any, **kwargs: Any) -> list[Tensor]:
        forward = self.forward
        if layout != self.layout:
            raise RuntimeError(
                f"{forward.name}: this graph was made for another backward kernel. Restart, and delete the cache of "
                "torch.compile if that is not enough"
            )
        given, arguments = args[: len(self.given)], forward.by_name(args[len(self.given) :], kwargs)
        place = forward.place(arguments)
        # On the meta device the plan allocates nothing, and sees the strides that it saw before.
        shapes = {
            it: torch.empty(arguments[it].shape, dtype=arguments[it].dtype, device="meta") for it in forward.inputs
        }
        plan = forward.plan(arguments | shapes)
        results = [arguments[name].new_zeros(arguments[name].shape) for name in self.differentiable_inputs]
        if not _any_elements(results) or not _any_elements(plan.bindings[it] for it in self.differentiable_outputs):
            return results

        values = {**arguments, **plan.bindings, **dict(zip(self.results, results, strict=True))}
        values.update({name: arguments[name].contiguous() for name in self.saved_inputs})
        for name, tensor in zip(self.given, given, strict=True):
            if tensor is None:
                values[name] = torch.zeros_like(plan.bindings[name.removeprefix("grad_")], device=place)
            else:
                # `data` hides it from autograd, which would take a `read_write` binding for a change.
                values[name] = tensor.data.contiguous()
        has_own_grid = plan.backward_over is not None or plan.backward_groups is not None
        over, groups = (plan.backward_over, plan.backward_groups) if has_own_grid else (plan.over, plan.groups)
        self.kernel.launch(place, values, over, groups)
        return results

    def refuse_second_derivative(self, ctx: Any, *grads: Tensor) -> typing.NoReturn:
        raise NotImplementedError(
            f"{self.forward.name} has no second derivative, since its backward kernel has no gradient"
        )


def _custom_op(
    name: str,
    run: Callable[..., list[Tensor]],
    fake: Callable[..., list[Tensor]],
    parameters: Sequence[inspect.Parameter],
    count: int,
) -> torch.library.CustomOpDef:
    """An operator that returns `count` tensors: one by itself, or several in a tuple."""

    def with_signature(method: Callable[..., list[Tensor]]) -> Callable[..., Any]:
        def function(*args: Any, **kwargs: Any) -> Any:
            results = method(*args, **kwargs)
            return results[0] if count == 1 else tuple(results)

        returns = Tensor if count == 1 else types.GenericAlias(tuple, (Tensor,) * count)
        function.__signature__ = inspect.Signature(parameters, return_annotation=returns)  # type: ignore[attr-defined]
        return function

    op = torch.library.custom_op(name, with_signature(run), mutates_args=())
    op.register_fake(with_signature(fake))
    return op


def _several(result: Any) -> Sequence[Tensor]:
    return (result,) if isinstance(result, Tensor) else tuple(result)


def _any_elements(tensors: Iterable[Tensor]) -> bool:
    return any(it.numel() for it in tensors)


def _mentions_tensor(annotation: Any) -> bool:
    return annotation is Tensor or any(map(_mentions_tensor, typing.get_args(annotation)))
