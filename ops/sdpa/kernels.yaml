defaults:
  let:
    BLOCK_D: max(16, pow2(D))
    row_bytes: BLOCK_D * sizeof(dtype)
    vector: aligned // sizeof(dtype)
  align:
    {q: aligned, k: aligned, v: aligned,
     q_head: vector, q_row: vector, q_batch: vector,
     k_head: vector, k_row: vector, k_batch: vector,
     v_head: vector, v_row: vector, v_batch: vector}

variants:
  # Three dispatches: QK GEMM, softmax, AV GEMM.
  non_gqa:
    params: {matrix: false}
    sweep: pos == 'host'
    let:
      ROWS: 1
      QK_KEYS: 4096 // BLOCK_D
      AV_KEYS: 256
      COLUMNS: 16
      SPAN: 1024
      width: cdiv(C if pos == 'host' else capacity, 16) * 16
      programs: B * Hkv * cdiv(S * G, ROWS)
    align: {width: 16}
    scratch:
      scores: {dtype: float32, shape: [B, H, S, width]}
    dispatches:
      - name: qk
        template: three_pass.py.jinja
        entry: sdpa_qk
        let: {KEYS: QK_KEYS}
        grid:
          - programs
          - cdiv(width, KEYS)
      - name: softmax
        template: three_pass.py.jinja
        entry: sdpa_softmax
        grid: B * H * S
      - name: av
        template: three_pass.py.jinja
        entry: sdpa_av
        let: {KEYS: AV_KEYS}
        stages: 2
        grid:
          - programs
          - cdiv(D, COLUMNS)
  gqa:
    like: non_gqa
    let:
      ROWS: min(pow2(G), 4)
  tiled:
    like: non_gqa
    params: {matrix: true}
    let:
      ROWS: 16 if S * G <= 16 or dtype == float32 else 64
      QK_KEYS: min(64, 16384 // row_bytes)
      AV_KEYS: 64 if ROWS > 16 or dtype == float32 else 256
      COLUMNS: min(BLOCK_D, 64) if ROWS > 16 else 16

  # One dispatch for a few queries.
  _decode:
    when:
      - S * G <= 64
      - KEYS * max(k_row, v_row) < 2**31 and S * q_row + H * q_head < 2**31
    params: {warps: 4}
    let:
      ROWS: max(16, pow2(S * G))
      ONE_QUERY: S == 1
      wanted: clamp(units // (B * Hkv), 1, 32)
      KEYS: clamp(min(pow2(cdiv(C, wanted)), pow2(max_shared) // 16 // row_bytes), 32, 64)
      tiles: cdiv(C, KEYS)
      splits: cdiv(tiles, cdiv(tiles, wanted))
      span: cdiv(tiles, splits) * KEYS
      stages: 1 if 8 * KEYS * row_bytes > max_shared else 2 if span == KEYS else 3
      MAX_SPLITS: max(16, pow2(splits))
      PIECE: 1
      receivers: 0
    dispatches:
      - name: decode
        template: decode.py.jinja
        grid: [Hkv, splits + receivers, B]
        warps: warps
        stages: stages
  split_decode:
    like: _decode
    params: {merge: counter}
    let:
      PIECE: clamp(8192 // (MAX_SPLITS * BLOCK_D), 1, pow2(S * G))
    scratch:
      partial_values: {dtype: float32, shape: [B, S, H, splits, D]}
      partial_sums: {dtype: float32, shape: [B, S, H, splits]}
      finished: {dtype: int32, shape: [B, Hkv], zeroed: true}
  mailbox_decode:
    like: _decode
    when: backend != 'rocm'
    params: {merge: mailbox}
    let:
      PIECE: max(min(BLOCK_D, 512 // MAX_SPLITS), warps * wave // MAX_SPLITS)
      receivers: S * G * cdiv(D, PIECE)
    scratch:
      mailbox: {dtype: int64, shape: [B, S, H, splits, D], zeroed: true}
  whole_decode:  # for batches that fill the device with no splitting
    like: _decode
    params: {merge: none, wanted: 1}
    sweep: 2 * B * Hkv > units

  # Blocks in a cluster, warps in a block, and blocks of keys in flight for a warp.
  cluster_{splits}x{warps}x{AHEAD}:
    product: {splits: [2, 8], warps: [4, 8, 16], AHEAD: [1, 2]}
    where: (splits, warps, AHEAD) in ((8, 4, 1), (8, 8, 2), (8, 16, 2), (2, 4, 1), (2, 8, 2))
    when:
      - arch == 'sm_90'
      - aligned == 16 and S * G <= 64
      - warps * AHEAD * WIDTH <= 2048  # or the loads spill
    sweep: false
    each: {D: [64, 80, 96, 128], dtype: [float16, bfloat16]}
    let:
      WIDTH: 64 if D <= 64 else 128
      over_G: 2**32 // G + 1
      over_Hkv: 2**32 // Hkv + 1
      pos_bytes: 0 if pos == 'host' else sizeof(pos)
    dispatches:
      - name: decode
        template: cluster_decode.cu.jinja
        grid: [splits, "Hkv * cdiv(S * G, 8)", B]
        threads: 32 * warps
        shared: warps * 8 * (WIDTH + 4) * 4

  # One dispatch for many queries.
  flash:
    when: KEYS * max(k_row, v_row) < 2**31
    params: {two_loops: false, warps: 4}
    sweep: S > 1
    let:
      ROWS: 16 if dtype == float32 else 64
      KEYS: 16 if dtype == float32 else clamp(pow2(max_shared) // 8 // row_bytes, 16, 64)
      stages: 3 if C > 128 and 8 * KEYS * row_bytes < max_shared else 2
      tiles: cdiv(S * G, ROWS)
      folded: units // Hkv if B == 1 and Hkv * tiles <= 2 * units else tiles
    dispatches:
      - template: flash.py.jinja
        grid: [Hkv, tiles, B]
        warps: warps
        stages: stages
  flash_long:
    like: flash
    when: dtype != float32 and D <= 128
    params: {two_loops: true, ROWS: 128, warps: 8}
    sweep: S >= 1024
  _hopper:
    when:
      - arch == 'sm_90'
      - aligned == 16
      - S * H < 2**31 and (S * G + 192) * G < 2**32
    each: {D: [64, 128], dtype: [float16, bfloat16]}
    params: {take_turns: false, slices: 1}
    let:
      tiles: cdiv(S * G, 64 * groups)
      folded: units // Hkv if groups == 1 and B == 1 and Hkv * tiles <= 2 * units else tiles
      over_G: 2**32 // G + 1
      pos_bytes: 0 if pos == 'host' else sizeof(pos)
    dispatches:
      - name: flash
        template: hopper_flash.cu.jinja
        grid: [Hkv * slices, tiles, B]
        threads: 128 * (groups + 1)
        shared: (64 * groups + 2 * stages * KEYS) * D * 2 + 32 * stages
        maps:
          k_boxes: {of: k, box: [1, KEYS, 1, 64], strides: [k_batch, k_row, k_head], swizzle: 128}
          v_boxes: {of: v, box: [1, KEYS, 1, 64], strides: [v_batch, v_row, v_head], swizzle: 128}
  # Groups of 64 rows, keys in a tile, and stages. A default run has only the one that `auto` picks.
  hopper_{groups}x{KEYS}x{stages}:
    like: _hopper
    product: {groups: [1, 2, 3], KEYS: [64, 128], stages: [2, 3, 4]}
    when: groups < 3 or KEYS * D < 16384  # or the accumulators spill
    sweep: false
  hopper_halves:
    like: _hopper
    params: {groups: 1, KEYS: 128, stages: 2, slices: 2}
    sweep: false
  hopper_turns_{KEYS}x{stages}:
    like: _hopper
    params: {groups: 2, take_turns: true}
    product: {KEYS: [64, 128], stages: [2, 3, 4]}
    sweep: false

auto:
  # Measured on an H100. A few clusters cannot draw a long cache at the memory's full speed, and
  # only 15 fit at once where a block needs a whole multiprocessor.
  - {when: [S * G <= 16, clusters <= 8, C > 2048, (9 - clusters) * C * D < 2500000], use: cluster_8x16x2}
  - {when: [S * G <= 16, "clusters <= (16 if D <= 64 else 15)", C > 512, (9 - clusters) * C * D < 2500000], use: cluster_8x8x2}
  - {when: [S * G <= 16, clusters <= units, "clusters > 16 or C <= (2048 if clusters == 16 else 512)"], use: cluster_8x4x1}
  - {when: [S * G <= 64, 2 * B * Hkv > units], use: whole_decode}
  - {when: S * G <= 64, use: mailbox_decode}
  - {when: S * G <= 64, use: split_decode}
  # Measured on an H100. Other archs pass over these.
  - {when: row_blocks <= units // 2, use: hopper_halves}
  - {when: [D == 64, row_blocks <= 4 * units], use: hopper_1x128x2}
  - {when: [D == 128, row_blocks <= units], use: hopper_1x128x2}
  - {when: [D == 128, row_blocks <= 3 * units], use: hopper_1x64x2}
  - {when: D == 128, use: hopper_2x128x2}
  - {when: row_blocks > 4 * units, use: flash_long}
  - {use: flash}
