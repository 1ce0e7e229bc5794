defaults:
  let:
    vector: 16 // sizeof(dtype)
    # Rows are read 16 bytes at a time only if every one of them starts on such a boundary.
    k_align: vector if K % vector == 0 else 1
    m_align: vector if M % vector == 0 and a_by_columns else 1
    n_align: vector if N % vector == 0 else 1
    fast: >-
      aligned >= 16 and (m_align if a_by_columns else k_align) > 1
      and (k_align if b_by_columns else n_align) > 1
  align: {a: "min(aligned, 16)", b: "min(aligned, 16)", M: m_align, N: n_align, K: k_align}

variants:
  cublaslt:  # The heuristic's first choice, or with a name such as cublaslt:id=66+tile=10, that one.
    when: dtype != float32 or activation != 2  # Its GELU is good to only 5e-6.
    dispatches:
      - {library: cublaslt, bindings: [a, b, bias, out]}

  # Triton tiles of ROWS x CHANNELS outputs, DEPTH of K at a time.
  tile:
    params: {merge: none, SPLITS: 1}
    let:
      ROWS: 16 if dtype == float32 else clamp(pow2(M), 16, 64)
      CHANNELS: 64
      DEPTH: 32 if dtype == float32 else 64
      warps: 8 if ROWS * CHANNELS >= 16384 else 4 if CHANNELS >= 64 else CHANNELS // 16
      stage_bytes: (ROWS + CHANNELS) * DEPTH * sizeof(dtype)
      stages: clamp(max_shared // stage_bytes, 2, 4) if backend == 'cuda' and fast else 2
      EVEN: K % DEPTH == 0
      span: cdiv(cdiv(K, DEPTH), SPLITS) * DEPTH
      tiles: L * cdiv(M, ROWS) * cdiv(N, CHANNELS)
      PIECE: 0
      receivers: 0
    align: {span: 16}
    dispatches:
      - &tiles
        name: tiles
        template: tiles.py.jinja
        entry: mm_tiles
        grid: [tiles, SPLITS + receivers]
        warps: warps
        stages: stages
  tile_{ROWS}x{CHANNELS}x{DEPTH}:
    like: tile
    product: {ROWS: [64, 128, 256], CHANNELS: [64, 128], DEPTH: [64]}
    where: ROWS <= 2 * CHANNELS
    when: [dtype != float32, 2 * M > ROWS]
    sweep: false

  # K is split over programs, and a second dispatch adds up their sums.
  split_k:
    like: tile
    when: M <= 128
    sweep: M <= 32
    params: {merge: dispatch, SPLITS: 4}
    scratch:
      partial: {dtype: float32, shape: [SPLITS, L, M, N]}
    dispatches:
      - *tiles
      - name: merge
        template: tiles.py.jinja
        entry: mm_merge
        let: {count: L * M * N}
        grid: cdiv(count, 512)
  split_k_{SPLITS}:
    like: split_k
    product: {SPLITS: [2, 8, 16]}
    when: [backend != 'cuda', K >= 256 * SPLITS]
    sweep: false

  # For a few rows. Loads run far ahead, and extra programs of the same launch add up the splits.
  _narrow:
    like: tile
    when: [dtype != float32, M <= 64]
    sweep: false
    let:
      ROWS: max(pow2(M), 8 if arch == 'sm_90' else 16)
      stages: clamp(min(max_shared, ahead * 1024) // stage_bytes, 2, 8) if backend == 'cuda' and fast else 2
  narrow_{CHANNELS}x{DEPTH}_{ahead}k:
    like: _narrow
    product: {CHANNELS: [64, 128], DEPTH: [64, 128, 256], ahead: [100, 200]}
    where: CHANNELS * DEPTH in (8192, 16384)
  mailbox_{CHANNELS}x{DEPTH}_split{SPLITS}:
    like: _narrow
    when: [backend != 'rocm', K >= DEPTH * SPLITS, tiles * SPLITS <= 16 * units]
    params: {merge: mailbox, ahead: 100}
    product: {CHANNELS: [64, 128], DEPTH: [64, 128], SPLITS: [2, 4, 8]}
    where: CHANNELS * DEPTH == 8192
    let:
      PIECE: 256
      receivers: cdiv(cdiv(M, 2) * CHANNELS, PIECE)
    scratch:
      mailbox: {dtype: int64, shape: [tiles, SPLITS, ROWS // 2, CHANNELS], zeroed: true}

  # One row, with no tensor cores.
  gemv:
    when: [M == 1, b_by_columns, L < 65536]
    params: {CHANNELS: 1}
    let:
      warps: clamp(pow2(K) // (2 * wave * vector), 1, 8)
      lanes: warps * wave * vector
      DEPTH: clamp(pow2(K), max(lanes // CHANNELS, vector), 4 * lanes)
      EVEN: K % DEPTH == 0
    dispatches:
      - template: gemv.py.jinja
        grid: ["cdiv(N, CHANNELS)", L]
        warps: warps
        stages: 1
  gemv_{CHANNELS}x{warps}:
    like: gemv
    product: {CHANNELS: [1, 2], warps: [2, 4, 8, 16]}
    sweep: false

  # CUDA C++ for up to 32 rows: CHANNELS rows of b go from memory straight into the tensor cores'
  # registers, and a block's warps share K, each with TURNS loads in flight for each row.
  # `line` is the bytes that L2 fetches on a miss, or 0 for its default.
  stream_{CHANNELS}x{warps}x{TURNS}_{line}:
    product: {CHANNELS: [8, 16], warps: [4, 8, 16, 32], TURNS: [2, 4, 8], line: [0, 256]}
    where: [warps * TURNS >= 16, "TURNS < 8 or (CHANNELS, warps) == (8, 16)"]
    when:
      - backend == 'cuda' and arch != 'sm_75'
      - layout == 'RCR' and M <= 32 and L < 65536
      - K % 8 == 0 and aligned >= 16
      - (ROWS + CHANNELS) * TURNS * warps <= 2560  # or the registers spill
      - warps * ROWS * CHANNELS <= 8192  # floats of shared memory
      - 32 * warps * TURNS <= max(2 * K - 1, 512)
    each: {dtype: [float16, bfloat16], ROWS: [8, 16, 32]}
    sweep: false
    let:
      ROWS: max(pow2(M), 8)
    dispatches:
      - template: stream.cu.jinja
        grid: ["cdiv(N, CHANNELS)", L]
        threads: 32 * warps

auto:
  - {use: cublaslt}
  - {when: M == 1, use: gemv}
  - {when: [M <= 32, K >= 1024, "L * cdiv(N, 64) < units"], use: split_k}
  - {when: [M >= 512, N >= 512, wave == 64], use: tile_128x128x64}
  - {use: tile}
