defaults:
  align:
    x: min(aligned * sizeof(dtype), 16)
    weight: aligned
    K: aligned
    N: gcd(N, 8)

variants:
  gemv:
    when: M <= 4
    params: {CHANNELS: 2, warps: 4}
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
      DEPTH: 32 if dtype == float32 else 256 if ROWS == 32 and aligned == 16 else 128
      stages: 2 if aligned < 16 else 3 if DEPTH == 256 else 4
      PIECE: min(256, ROWS // 2 * CHANNELS)
      receivers: cdiv(cdiv(min(M, ROWS), 2) * CHANNELS, PIECE)
    scratch:
      mailbox:
        dtype: int64
        shape: ["cdiv(M, ROWS)", "cdiv(N, CHANNELS)", SPLITS, ROWS // 2, CHANNELS]
        zeroed: true

  # Tiles measured on an H100. Of the rest, a default run has only the one that `auto` picks.
  narrow:  # enough channels to fill the device with no splitting, so loads run far ahead
    like: matmul
    when: [arch == 'sm_90', dtype != float32, aligned == 16, M <= 8]
    params: {ROWS: 8, stages: 8}
    let:
      CHANNELS: 64 if N <= 64 * units else 16
      warps: CHANNELS // 16
    sweep: false

  # CUDA C++. A warp's slabs of 16 channels, warps in a block, and steps of K in flight.
  skinny_{SLABS}x{warps}x{AHEAD}:
    product: {SLABS: [1, 2], warps: [8, 16], AHEAD: [1, 2]}
    where: SLABS * warps * AHEAD <= 32
    when: [backend == 'cuda' and arch != 'sm_75', aligned == 16, M <= 64]
    sweep: false
    each: {TILES: [1, 2, 3, 4], dtype: [float16, bfloat16]}
    let: {TILES: "cdiv(cdiv(M, cdiv(M, 16 * SLABS)), 8)"}
    dispatches:
      - name: skinny
        template: skinny.cu.jinja
        grid: ["cdiv(N, 16 * SLABS)", "cdiv(M, 8 * TILES)"]
        threads: 32 * warps
        shared: warps * 8 * TILES * (16 * SLABS + 4) * 4
  hopper_{ROWS}x{CHANNELS}:
    product: {ROWS: &heights [16, 32, 48, 64, 80, 96, 112, 128, 144, 160, 176, 192, 208, 256], CHANNELS: [64, 128, 192]}
    where: &shapes CHANNELS == 128 or (ROWS <= 128 if CHANNELS == 64 else ROWS in (32, 64, 96, 128, 160, 176))
    params: {SPLITS: 1}
    when: [arch == 'sm_90', aligned == 16, N % 2 == 0]
    sweep: false
    each: {dtype: [float16, bfloat16], DEPTH: [64, 128]}
    let:
      DEPTH: 64 if ROWS == 256 else 128
      row_tiles: cdiv(M, ROWS)
      height: cdiv(M, row_tiles)
      tiles: row_tiles * cdiv(N, CHANNELS)
      in_turns: SPLITS == 1 and CHANNELS > 64
      # The parts of its time, fitted to an H100's. Products slow as more multiprocessors are busy.
      turns: cdiv(tiles * SPLITS, units)
      column_ps: CHANNELS * max(20.7 + 0.142 * ROWS, 0.258 * ROWS) + (3.7 * ROWS if CHANNELS == 64 else 0)
      products_us: cdiv(K, DEPTH * SPLITS) * DEPTH * column_ps * (turns + 0.156 * tiles * SPLITS / units) / 1e6
      memory_us: K * N / 3.3e6
      turns_us: turns * ROWS * CHANNELS / 48000 + (0 if in_turns else 2.5 * (turns - 1))
      exchange_us: 0.16 + ROWS * (150 if CHANNELS == 64 else CHANNELS) * (1 - 1 / SPLITS) / 7800 if SPLITS > 1 else 0
    dispatches:
      - name: matmul
        template: hopper_matmul.cu.jinja
        grid:
          - min(tiles, units) if in_turns else SPLITS
          - 1 if in_turns else row_tiles
          - 1 if in_turns else cdiv(N, CHANNELS)
        threads: 2 * max(CHANNELS, 128) + (128 if ROWS * CHANNELS > 16384 else 32)
        shared: 227 * 1024
        maps:
          x_boxes: {of: x, box: [height, 64], swizzle: 128, line: 128}
          weight_boxes: {of: weight, box: [CHANNELS, DEPTH], swizzle: DEPTH, line: 128}
  hopper_{ROWS}x{CHANNELS}_split{SPLITS}:  # The blocks of a cluster share K.
    like: hopper_{ROWS}x{CHANNELS}
    product: {ROWS: *heights, CHANNELS: [64, 128, 192], SPLITS: [2, 3, 4]}
    where: [*shapes, "SPLITS == 2 or CHANNELS < 192 and ROWS not in (176, 208)"]
    when:
      - K > (SPLITS - 1) * DEPTH
      # All at once. Clusters of more than two cannot use every multiprocessor.
      - tiles * SPLITS <= (units if SPLITS == 2 else 0.87 * units)

auto:
  - {when: [M == 1, "N <= 24 * units or arch != 'sm_90'"], use: gemv}
  - {when: [M <= 8, N <= 20 * units], use: skinny_1x16x2}
  - {when: [M <= 8 or M <= 16 and K <= 2048, N <= 32 * units], use: skinny_1x16x1}
  - {when: [M <= 8 or M <= 16 and N <= 64 * units, K <= 2560, N <= 80 * units], use: skinny_1x8x1}
  - {when: M <= 8, use: skinny_1x8x2}
  - when: [arch == 'sm_90', aligned == 16, N % 2 == 0, dtype != float32]
    use: hopper_*
    cost: (products_us**4 + memory_us**4)**0.25 + turns_us + exchange_us
  # Other GPUs.
  - {when: [M <= 32, "cdiv(M, 16) * N <= 32 * units"], use: skinny_1x16x1}
  - {when: [M <= 32, N <= 32 * units], use: skinny_1x8x1}
  - {use: matmul}
