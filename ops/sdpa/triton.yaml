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
    params: {slices: 1, warps: 4, stages: 2, waves_of_programs: 1}
    let:
      ROWS: max(16, pow2(S * G))
      WIDTH: max(16, BLOCK_D // slices)
      SLICES: cdiv(D, WIDTH)
      KEYS: clamp(16384 // row_bytes, 16, 32 if dtype == float32 else 128)
      wanted: clamp(waves_of_programs * units // (B * Hkv * SLICES), 1, 64)
      splits: cdiv(cdiv(C, KEYS), cdiv(cdiv(C, KEYS), wanted))
      ONE_TILE: splits * KEYS >= (C if pos == 'host' else capacity)
      MAX_SPLITS: max(8, pow2(splits))
      PIECE: 1
      ONE_QUERY: S == 1
      receivers: 0
    dispatches:
      - name: decode
        template: decode.py.jinja
        grid: [Hkv * SLICES, splits + receivers, B]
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
    params: {merge: mailbox, slots: 1024, transposed: false}
    let:
      PIECE: max(min(BLOCK_D, slots // MAX_SPLITS), warps * wave // MAX_SPLITS)
      receivers: cdiv(S * G * cdiv(D, PIECE), SLICES)
    scratch:
      mailbox: {dtype: int64, shape: [B, S, H, MAX_SPLITS, D], zeroed: true}
  whole_decode:
    like: _decode
    params: {merge: none, splits: 1}

  # One dispatch for many queries.
  flash:
    when: KEYS * max(k_row, v_row) < 2**31
    params: {pack: true, two_loops: false, warps: 4, fold: true}
    let:
      ROWS: 16 if dtype == float32 else 64
      KEYS: clamp(pow2(max_shared) // 8 // row_bytes, 16, 16 if dtype == float32 else 64)
      stages: 2
      lanes: Hkv if pack else H
      tiles: cdiv(S * (G if pack else 1), ROWS)
      folded: units // lanes if fold and B == 1 and lanes * tiles <= 2 * units else tiles
    dispatches:
      - template: flash.py.jinja
        grid: [lanes, tiles, B]
        warps: warps
        stages: stages

auto:
  - {when: S * G <= 64, use: mailbox_decode}
  - {when: S * G <= 64, use: split_decode}
  - {use: flash}
