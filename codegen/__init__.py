"""From YAML and templates to launch plans and binaries. Nothing here imports torch."""
