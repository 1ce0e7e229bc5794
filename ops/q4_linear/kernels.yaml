defaults:
  when: K // group * N < 2**31
  align:
    x: aligned
    weight: aligned
    K: 32

variants:
  gemv:
    when: M <= 4
    params: {CHANNELS: 4, LOADS: 64}
    dispatches:
      - template: q4_gemv.py.jinja
        grid: ["cdiv(N, CHANNELS)", M]
        warps: 128 // wave
        stages: 1
  matmul:
    let:
      ROWS: 16 if M <= 32 else 64
      CHANNELS: 32 if M <= 32 else 64
    dispatches:
      - template: q4_matmul.py.jinja
        grid: ["cdiv(M, ROWS)", "cdiv(N, CHANNELS)"]
        warps: CHANNELS // 16
        stages: 2

  # CUDA C++.
  _cuda:
    when: [backend == 'cuda' and arch != 'sm_75', aligned == 16, N % 2 == 0]
    sweep: false
    each: {dtype: [float16, bfloat16], group: [32, 64, 96, 128], zero_points: [false, true]}
  # A warp's slabs of 16 channels, and warps in a block.
  skinny_{SLABS}x{warps}:
    like: _cuda
    product: {SLABS: [1, 2], warps: [8, 16]}
    where: SLABS * warps <= 16
    when: M <= 64
    each: {TILES: [1, 2]}
    let: {TILES: 1 if M <= 8 else 2}
    dispatches:
      - &few_rows
        name: skinny
        template: skinny_q4.cu.jinja
        grid: ["cdiv(N, 16 * SLABS)", "cdiv(M, 8 * TILES)"]
        threads: 32 * warps
        shared: warps * 8 * TILES * (16 * SLABS + 4) * 4
  decode_{warps}:
    like: _cuda
    product: {warps: [4, 8, 16]}
    params: {SLABS: 1, TILES: 1}
    when: M <= 2
    dispatches:
      - {<<: *few_rows, name: decode, template: decode_q4.cu.jinja}
  hopper_{ROWS}x{CHANNELS}x{DEPTH}:
    like: _cuda
    product: {ROWS: &heights [16, 32, 48, 64, 80, 96, 112, 128, 144, 160, 176, 192, 208, 256], CHANNELS: [64, 128, 192], DEPTH: [128, 256]}
    where:
      - &depth DEPTH == (256 if ROWS <= 64 and ROWS * CHANNELS <= 8192 else 128)
      - &shapes CHANNELS == 128 or (ROWS <= 64 if CHANNELS == 64 else ROWS in (32, 64, 96, 128, 160, 176))
    params: {SPLITS: 1}
    when: [arch == 'sm_90', N % (16 if zero_points else 8) == 0]
    let:
      row_tiles: cdiv(M, ROWS)
      height: cdiv(M, row_tiles)
      tiles: row_tiles * cdiv(N, CHANNELS)
      in_turns: SPLITS == 1 and CHANNELS > 64
      groups: cdiv(group - gcd(group, 128) + DEPTH, group)  # that a stage may touch
      # The parts of its time, fitted to an H100's. Products slow as more multiprocessors are busy.
      turns: cdiv(tiles * SPLITS, units)
      column_ps: CHANNELS * max(12 + 0.159 * ROWS, 0.249 * ROWS) + (2 * ROWS if CHANNELS == 64 else 0)
      products_us: cdiv(K, DEPTH * SPLITS) * DEPTH * column_ps * (turns + 0.2 * tiles * SPLITS / units) / 1e6
      memory_us: K * N / 6.2e6
      turns_us: turns * ROWS * CHANNELS / 24000 + (0 if in_turns else 2.5 * (turns - 1))
      exchange_us: 0.16 + ROWS * (238 if CHANNELS == 64 else CHANNELS) * (1 - 1 / SPLITS) / 12700 if SPLITS > 1 else 0
    dispatches:
      - name: matmul
        template: hopper_q4.cu.jinja
        grid:
          - min(tiles, units) if in_turns else SPLITS
          - 1 if in_turns else row_tiles
          - 1 if in_turns else cdiv(N, CHANNELS)
        threads: 2 * max(CHANNELS, 128) + (128 if ROWS * CHANNELS > 16384 else 32)
        shared: 227 * 1024
        maps:
          x_boxes: {of: x, box: [height, 64], swizzle: 128, line: 128}
          weight_boxes: {of: weight, box: [CHANNELS, DEPTH // 4], swizzle: DEPTH // 2, line: 128}
          scale_boxes: {of: scales, box: [groups, CHANNELS]}
          zero_boxes: {of: zeros, box: [groups, CHANNELS]}
  hopper_{ROWS}x{CHANNELS}x{DEPTH}_split{SPLITS}:  # The blocks of a cluster share K.
    like: hopper_{ROWS}x{CHANNELS}x{DEPTH}
    product: {ROWS: *heights, CHANNELS: [64, 128, 192], DEPTH: [128, 256], SPLITS: [2, 3, 4]}
    where: [*depth, *shapes, "SPLITS == 2 or CHANNELS < 192 and ROWS not in (176, 208)"]
    when:
      - K > (SPLITS - 1) * DEPTH
      # All at once. Clusters of more than two cannot use every multiprocessor.
      - tiles * SPLITS <= (units if SPLITS == 2 else 0.87 * units)

auto:
  - {when: [K >= 4096, N <= 32 * units], use: decode_16}
  - {when: 64 * units < N <= 128 * units or N > 192 * units, use: decode_4}
  - {use: decode_8}
  - {when: [M <= 8, N <= 32 * units], use: skinny_1x16}
  - {when: [M <= 8, N <= 64 * units], use: skinny_1x8}
  - {when: [K <= 2048, "cdiv(M, 16) * N <= 16 * units"], use: skinny_1x16}
  - when: [arch == 'sm_90', aligned == 16, N % 2 == 0]
    use: hopper_*
    cost: (products_us**4 + memory_us**4)**0.25 + turns_us + exchange_us
  # Other GPUs.
  - {when: M <= 8, use: skinny_1x8}
  - {use: skinny_2x8}
  - {when: M <= 2, use: gemv}
  - {use: matmul}
