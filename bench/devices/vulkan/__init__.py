"""GLSL compute shaders on any Vulkan device, a software one included."""
