"""A shader made ready for a dispatch: checked against the device and the plan, and specialised."""

import math
import struct
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

from wavebench.bench.devices.vulkan.context import Context
from wavebench.bench.devices.vulkan.memory import DeviceTensor
from wavebench.codegen import spirv
from wavebench.codegen.errors import InputError, Unsupported
from wavebench.codegen.plan import Dispatch, Ref

_DESCRIPTORS = {
    "buffer": "STORAGE_BUFFER",
    "uniform": "UNIFORM_BUFFER",
    "image": "STORAGE_IMAGE",
    "sampler": "COMBINED_IMAGE_SAMPLER",
}
_BOUND = ("*", "texture")
_REQUIRE_FULL_SUBGROUPS = 2  # The `vulkan` package has no name for this flag.


def check_dispatch(context: Context, dispatch: Dispatch, module: spirv.Module) -> None:
    """Raises Unsupported past a device limit, and InputError if YAML and shader disagree."""
    limits, local = context.adapter.limits, [int(size) for size in dispatch.specialization[:3]]
    for capability in sorted(module.capabilities):
        if missing := context.adapter.lacks(capability):
            raise Unsupported(f"the device has no {missing}")
    shared = module.shared_bytes([int(value) for value in dispatch.specialization]) or 0
    for limit, wanted, most in (
        ("maxComputeWorkGroupCount", list(dispatch.grid), list(limits.maxComputeWorkGroupCount)),
        ("maxComputeWorkGroupSize", local, list(limits.maxComputeWorkGroupSize)),
        (
            "maxComputeWorkGroupInvocations",
            [math.prod(local)],
            [limits.maxComputeWorkGroupInvocations],
        ),
        ("maxComputeSharedMemorySize", [shared], [limits.maxComputeSharedMemorySize]),
        (
            "maxPushConstantsSize",
            [max(module.push_offsets, default=0) + 4],
            [limits.maxPushConstantsSize],
        ),
    ):
        if any(value > bound for value, bound in zip(wanted, most, strict=True)):
            raise Unsupported(f"{dispatch.name} needs {wanted}; {limit} is {most}")
    shader, parameters = dispatch.kernel.source.template, dispatch.kernel.parameters
    bound = [parameter for parameter in parameters if parameter.type in _BOUND]
    for number, kind in module.bindings.items():
        if number >= len(bound):
            raise InputError(f"{shader} uses binding {number}, and `bindings` lists {len(bound)}")
        if (kind in ("image", "sampler")) != (bound[number].type == "texture"):
            raise InputError(
                f"{shader}: binding {number} ({kind}) does not fit {bound[number].name}'s storage"
            )
    if len(module.push_offsets) not in (0, pushed := len(parameters) - len(bound)):
        raise InputError(
            f"{shader} has {len(module.push_offsets)} push constants, and `push` lists {pushed}"
        )


class Pipeline:
    def __init__(
        self,
        context: Context,
        owner: ExitStack,
        dispatch: Dispatch,
        code: bytes,
        wave: int | None,
        flags: int = 0,
    ) -> None:
        """`wave` pins the subgroup size, on devices that may vary it from shader to shader."""
        vk, self.context, self.dispatch = context.vk, context, dispatch
        self._module = spirv.reflect(code)
        check_dispatch(context, dispatch, self._module)
        compute = vk.VK_SHADER_STAGE_COMPUTE_BIT
        self._kinds = {
            n: getattr(vk, f"VK_DESCRIPTOR_TYPE_{_DESCRIPTORS[k]}")
            for n, k in self._module.bindings.items()
        }
        bindings = [
            vk.VkDescriptorSetLayoutBinding(n, kind, 1, compute) for n, kind in self._kinds.items()
        ]
        self._set_layout = context.create(owner, "DescriptorSetLayout", pBindings=bindings)
        self._push_size = max(self._module.push_offsets, default=-4) + 4
        ranges = [vk.VkPushConstantRange(compute, 0, self._push_size)] if self._push_size else []
        self._layout = context.create(
            owner, "PipelineLayout", pSetLayouts=[self._set_layout], pPushConstantRanges=ranges
        )

        values = dispatch.specialization
        data = vk.ffi.from_buffer(
            b"".join(struct.pack("f" if isinstance(v, float) else "i", v) for v in values)
        )
        entries = [
            vk.VkSpecializationMapEntry(number, 4 * number, 4) for number in range(len(values))
        ]
        constants = vk.VkSpecializationInfo(pMapEntries=entries, dataSize=len(data), pData=data)
        adapter = context.adapter
        pinned = wave in adapter.subgroup_sizes and "subgroupSizeControl" in adapter.features
        full = (
            pinned
            and wave
            and int(values[0]) % wave == 0
            and "computeFullSubgroups" in adapter.features
        )
        size = vk.VkPipelineShaderStageRequiredSubgroupSizeCreateInfo(requiredSubgroupSize=wave)
        stage = vk.VkPipelineShaderStageCreateInfo(
            pNext=size if pinned else None,
            flags=_REQUIRE_FULL_SUBGROUPS if full else 0,
            stage=compute,
            module=context.create(owner, "ShaderModule", codeSize=len(code), pCode=code),
            pName="main",
            pSpecializationInfo=constants,
        )
        info = vk.VkComputePipelineCreateInfo(flags=flags, stage=stage, layout=self._layout)
        (self.handle,) = vk.vkCreateComputePipelines(context.device, None, 1, [info], None)
        owner.callback(vk.vkDestroyPipeline, context.device, self.handle, None)

    def bind(self, commands: Any, owner: ExitStack, values: Mapping[str, Any]) -> None:
        """Records all but the dispatch itself. `values` has the tensors and scalars by name."""
        vk = self.context.vk
        arguments: list[Any] = [
            values[a.name] if isinstance(a, Ref) else a for a in self.dispatch.arguments
        ]
        pairs = zip(self.dispatch.kernel.parameters, arguments, strict=True)
        pushed = [(parameter, value) for parameter, value in pairs if parameter.type not in _BOUND]
        point = vk.VK_PIPELINE_BIND_POINT_COMPUTE
        vk.vkCmdBindPipeline(commands, point, self.handle)
        if self._kinds:
            descriptors = self._descriptor_set(owner, arguments)
            vk.vkCmdBindDescriptorSets(commands, point, self._layout, 0, 1, [descriptors], 0, None)
        if self._push_size:
            block = bytearray(self._push_size)
            for offset, (parameter, value) in zip(self._module.push_offsets, pushed, strict=True):
                struct.pack_into("f" if parameter.type == "fp32" else "i", block, offset, value)
            compute = vk.VK_SHADER_STAGE_COMPUTE_BIT
            vk.vkCmdPushConstants(
                commands, self._layout, compute, 0, len(block), vk.ffi.from_buffer(block)
            )

    def _descriptor_set(self, owner: ExitStack, tensors: list[DeviceTensor]) -> Any:
        context, vk = self.context, self.context.vk
        sizes = [vk.VkDescriptorPoolSize(kind, 1) for kind in self._kinds.values()]
        pool = context.create(owner, "DescriptorPool", maxSets=1, pPoolSizes=sizes)
        request = vk.VkDescriptorSetAllocateInfo(
            descriptorPool=pool, pSetLayouts=[self._set_layout]
        )
        (descriptors,) = vk.vkAllocateDescriptorSets(context.device, request)
        writes = [
            vk.VkWriteDescriptorSet(
                dstSet=descriptors,
                dstBinding=n,
                descriptorCount=1,
                descriptorType=kind,
                **tensors[n].descriptor(),
            )
            for n, kind in self._kinds.items()
        ]
        vk.vkUpdateDescriptorSets(context.device, len(writes), writes, 0, None)
        return descriptors
