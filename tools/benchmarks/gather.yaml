operator: gather
keys: {T: 32, B: 2048, L: 20, E: 1000000, row_bytes: 64}
require:
  sizes must be at least 1: min(T, B, L, E) >= 1
  row_bytes must be a multiple of 16, up to 512: row_bytes % 16 == 0 and 16 <= row_bytes <= 512
inputs:
  tables: {dtype: int32, shape: [T, E, row_bytes // 4]}
  indices: {dtype: int64, shape: [T, B, L]}
outputs:
  out: {dtype: int32, shape: [T, B, row_bytes // 16]}
cases:
  default: [{row_bytes: [32, 64, 80, 128, 144]}]  # 64, 80 and 144 are tbe's D 32, int4 and int8

variants:
  # SHARE groups of lanes divide a bag. A warp has as many groups as fit.
  share_{SHARE}:
    product: {SHARE: [1, 2, 4]}
    when: [backend == 'cuda', L == ROWS, SHARE * row_bytes <= 512]
    params: {ROWS: 20}
    let:
      pieces: row_bytes // 16
      bags: 32 // (SHARE * pieces)
    dispatches:
      - template: gather.cu.jinja
        grid: ["cdiv(B, 4 * bags)", T]
        threads: 128
