defaults:
  align:
    x: min(aligned * sizeof(dtype), 16)
    weight: aligned
    K: aligned
    N: gcd(N, 8)

variants:
  gemv:
    when: M <= 4
    params: {CHANNELS: 4, warps: 4}
    let:
      DEPTH: clamp(pow2(K), 16 * warps * wave // CHANNELS, 16 * warps * wave)
      EVEN: K % DEPTH == 0
    dispatches:
      - template: gemv.py.jinja
        grid: ["cdiv(N, CHANNELS)", M]
        warps: warps
        stages: 1
  matmul:
    params: {split: false, SPLITS: 1}
    let:
      ROWS: 16 if dtype == float32 else clamp(pow2(M), 16, 128)
      CHANNELS: 128 if ROWS == 128 else 64
      DEPTH: 32 if dtype == float32 else 64 if ROWS > 32 else 128
      warps: 8 if CHANNELS == 128 else 4
      stages: 4 if backend == 'cuda' and aligned == 16 else 2
      EVEN: K % DEPTH == 0
      span: cdiv(cdiv(K, DEPTH), SPLITS) * DEPTH
      PIECE: 0
      receivers: 0
    align: {span: 16}
    dispatches:
      - template: matmul.py.jinja
        grid: ["cdiv(M, ROWS)", "cdiv(N, CHANNELS)", SPLITS + receivers]
        warps: warps
        stages: stages
  split_k:
    like: matmul
    when: [backend != 'rocm', M <= 64]
    params: {split: true, SPLITS: 4}
    let:
      PIECE: min(256, ROWS // 2 * CHANNELS)
      receivers: cdiv(cdiv(min(M, ROWS), 2) * CHANNELS, PIECE)
    scratch:
      mailbox:
        dtype: int64
        shape: ["cdiv(M, ROWS)", "cdiv(N, CHANNELS)", SPLITS, ROWS // 2, CHANNELS]
        zeroed: true

  # Candidates for `--variants`. A default run leaves them out.
  gemv_{CHANNELS}x{DEPTH}_w{warps}:
    like: gemv
    product: {CHANNELS: [2, 4, 8, 16], DEPTH: [512, 1024, 2048, 4096], warps: [2, 4, 8]}
    where: 1024 * warps <= CHANNELS * DEPTH <= (4096 if warps == 4 else 2048) * warps
    sweep: false
  split{SPLITS}_{ROWS}x{DEPTH}_s{stages}:
    like: split_k
    when: M <= ROWS
    product: {SPLITS: [2, 4, 8], ROWS: [8, 16, 32], DEPTH: [128, 256], stages: [3, 4, 6]}
    where: stages * DEPTH <= 1024
    sweep: false
  narrow_{ROWS}x{CHANNELS}x{DEPTH}_s{stages}:
    like: matmul
    when: M <= ROWS
    let: {warps: CHANNELS // 16}
    product: {ROWS: [8, 16, 32], CHANNELS: [16, 32, 64], DEPTH: [128, 256, 512], stages: [3, 5, 8]}
    where: 1000 <= stages * DEPTH <= 1600
    sweep: false
  wide_{ROWS}x{CHANNELS}x{DEPTH}_s{stages}:
    like: matmul
    when: M > 64
    let: {warps: CHANNELS // 16}
    product: {ROWS: [128, 256], CHANNELS: [64, 128], DEPTH: [64, 128], stages: [3, 4]}
    where: (2 * ROWS + CHANNELS) * DEPTH * stages < 220000
    sweep: false

auto:
  # PICKED
  - {when: M == 1, use: gemv}
  - {when: M <= 32, use: split_k}
  - {use: matmul}
