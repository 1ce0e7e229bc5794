"""Shows another module's files to a test where they are in the checkout."""

def _in_checkout_impl(ctx):
    links = {ctx.attr.folder + "/" + file.owner.name: file for file in ctx.files.src}
    return DefaultInfo(runfiles = ctx.runfiles(symlinks = links))

in_checkout = rule(
    implementation = _in_checkout_impl,
    attrs = {
        "folder": attr.string(doc = "The module's folder in the checkout."),
        "src": attr.label(doc = "Files of its top package."),
    },
)
