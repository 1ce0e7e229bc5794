"""A rule that turns GEMM config files into a C++ header or a Python table at build time."""

def _gemm_table_impl(ctx):
    wanted = {"--header": ctx.outputs.header, "--json": ctx.outputs.json, "--python": ctx.outputs.python}
    outputs = {flag: file for flag, file in wanted.items() if file}
    if not outputs:
        fail("nothing to write: give `header`, `python` or `json`")
    arguments = ["%s=%s" % (flag, file.path) for flag, file in outputs.items()]
    arguments += ["--quiet", "--namespace=" + ctx.attr.namespace] + ["--strict"] * int(ctx.attr.strict)
    ctx.actions.run(
        executable = ctx.attr._tool[DefaultInfo].files_to_run,
        arguments = arguments + ["--"] + [file.path for file in ctx.files.srcs],
        inputs = ctx.files.srcs,
        outputs = outputs.values(),
        env = {"PATH": "/usr/bin:/bin"},
        mnemonic = "WavebenchGemmTable",
        progress_message = "Generating the GEMM table of %{label}",
    )
    return DefaultInfo(files = depset(outputs.values()))

gemm_table = rule(
    implementation = _gemm_table_impl,
    doc = "Runs `wavebench config`. Conflicts are printed; a malformed line fails the build.",
    attrs = {
        "header": attr.output(doc = "The C++ header to write."),
        "json": attr.output(doc = "The JSON to write: every line as it was read, and the conflicts."),
        "namespace": attr.string(default = "gemm_config", doc = "The header's C++ namespace."),
        "python": attr.output(doc = "The Python module to write."),
        "srcs": attr.label_list(
            allow_empty = False,
            allow_files = True,
            mandatory = True,
            doc = "CUTLASS benchmark config files and TunableOp CSVs. Earlier ones win ties.",
        ),
        "strict": attr.bool(doc = "Whether a shape under several configurations fails the build."),
        "_tool": attr.label(default = "//tools:config_tool", executable = True, cfg = "exec"),
    },
)
