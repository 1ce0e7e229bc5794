"""CUDA C++, through NVRTC."""

from wavebench.codegen.languages.cuda.compiler import compile_cuda, version
from wavebench.codegen.languages.cuda.lowering import lower, read_signature
from wavebench.codegen.languages.language import Compiler, Language
from wavebench.codegen.plan.backends import CUDA

CUDA_CPP = Language(
    name="cuda",
    title="CUDA C++",
    backends=(CUDA,),
    versioned_by="nvrtc",
    lower=lower,
    compiler=Compiler(compile_cuda, version),
    signature=read_signature,
    suffixes=(".cu.jinja", ".cu"),
    macros_follow="^",
    fields=("entry", "grid", "maps"),
    required=("grid", "threads"),
    options={"threads": "threads", "shared": "shared", "cooperative": "cooperative"},
)
