"""Test targets for this repository."""

load("//tools/bazel:python.bzl", "python_test", "runfile")

def pytest(name, srcs, data = [], env_inherit = [], **kwargs):
    python_test(
        name = name,
        module = "support.run_pytest",
        arguments = [runfile(src) for src in srcs],
        data = srcs + data + [":support", "//:pyproject.toml"],
        deps = ["//:package"],
        env_inherit = env_inherit + ["WAVEBENCH_TEST_DATA"],
        imports = ["_main/tests"],
        timeout = "long",
        **kwargs
    )

def lint(name, data = []):
    python_test(
        name = name,
        module = "support.lint",
        arguments = [name],
        data = data + [":support", "//:pyproject.toml"],
        deps = ["//:package"],
        imports = ["_main/tests"],
    )
