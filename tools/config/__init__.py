"""What `wavebench config` prints and writes. The readers are in `codegen.gemm_config`."""
