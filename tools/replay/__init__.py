"""`run --from-trace`: a trace's shapes as cases, and the GPU time that variants would save."""
