import os

from wavebench.bench.devices.vulkan.loader import preload_runtime

preload_runtime()
if scratch := os.environ.get("TEST_TMPDIR"):
    os.environ.setdefault("WAVEBENCH_CACHE", scratch)
