defaults:
  let:
    BLOCK_D: max(16, pow2(D))
    row_bytes: BLOCK_D * sizeof(dtype)
    PADDED: cdiv(D, 64) * 64
    vector: aligned // sizeof(dtype)
    over_G: 2**32 // G + 1
    form: "'paged' if paged else 'plain' if plain else 'general'"
    pos_bytes: 0 if pos == 'host' else sizeof(pos)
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
      width: cdiv(C if pos == 'host' and not ragged else capacity, 16) * 16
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
      KEYS: clamp(min(pow2(cdiv(reach, wanted)), pow2(max_shared) // 16 // row_bytes), 32, 64)
      tiles: cdiv(reach, KEYS)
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
      wanted: clamp(8 * units // (B * Hkv), 8, 32) if ragged else clamp(units // (B * Hkv), 1, 32)
      shares: max(4 * units // Hkv, B)  # the programs for each KV head that unequal lengths aim at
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

  # CUDA C++ for a few queries. A stage has 16 keys for each warp, or 32 if BLOCKS is 2.
  _block_decode:
    params: {BLOCKS: 1}
    when:
      - aligned == 16 and S * G <= 64 and page % 16 == 0
      - tile_bytes + 16 * 1024 <= max_shared
    sweep: false
    each: {D: [64, 80, 96, 128, 256], dtype: [float16, bfloat16], form: [single, general, paged], ROWS: [8, 16]}
    let:
      form: "'paged' if paged else 'single' if plain and S == 1 else 'general'"
      ROWS: 8 if S * G <= 8 else 16
      teams: Hkv * cdiv(S * G, ROWS)
      over_Hkv: 2**32 // Hkv + 1
      tile_bytes: (2 * stages * 16 * BLOCKS * warps + ROWS) * PADDED * 2
  # `splits` is the blocks in a cluster. Only the largest parts have room for 16.
  cluster_{splits}x{warps}x{stages}:
    like: _block_decode
    product: {splits: [2, 4, 8, 16], warps: [4, 8, 16], stages: [1, 2]}
    where: >-
      (warps, stages) == (4, 2) or (warps, stages) == (8, 2) and splits != 4
      or (splits, warps, stages) in ((2, 4, 1), (8, 4, 1), (8, 16, 2))
    when: [arch == 'sm_90', splits <= 8 or units >= 132]
    dispatches:
      - name: decode
        template: cluster_decode.cu.jinja
        grid: [splits, teams, B]
        threads: 32 * warps
        shared: tile_bytes
  cluster_{splits}_wide:
    like: cluster_{splits}x{warps}x{stages}
    product: {splits: [8, 16]}
    params: {warps: 8, stages: 2, BLOCKS: 2}
    each: {D: [64]}
  grid_{warps}:  # LETTERS is how many blocks' results a lane merges.
    like: _block_decode
    product: {warps: [4, 8]}
    params: {stages: 2, LETTERS: 4}
    when: [backend == 'cuda' and arch != 'sm_75', splits > 1]
    let:
      # On a long cache, more keys in flight than half of the device holds make the memory slower.
      long: D > 64 and reach > 16384 and S * G <= 16 and B * teams * D >= 512
      most: units // (2 if long else 1) // (B * teams)
      splits: max(min(most if most < 16 else pow2(most + 1) // 2, cdiv(reach, 16 * warps), 128 if D == 64 else 64), 1)
      lane_bits: bits(cdiv(splits, LETTERS) - 1)
    scratch:
      letters: {dtype: int32, shape: [B, teams, splits, ROWS, D], zeroed: true}
    dispatches:
      - name: decode
        template: grid_decode.cu.jinja
        grid: [teams, splits, B]
        threads: 32 * warps
        shared: tile_bytes
        cooperative: true
  balanced_{warps}x{stages}:
    like: _block_decode
    product: {warps: [4, 8], stages: [1, 2]}
    where: warps * stages == 8
    when: backend == 'cuda' and arch != 'sm_75'
    let:
      fill: >-  # blocks for each two multiprocessors
        2 if not ragged or B < 8 else 3 if teams < 8 else 5 if warps == 4 and 64 < D <= 128 else 6
      wanted: max(fill * units // 2 // teams, B // 2 if ragged else 1, 1)
      # The keys to prefetch: 32 KB for each multiprocessor.
      lead: min(capacity, 256, 8192 * units // (B * Hkv * D)) if ragged and not window else 0
      splits: clamp(wanted // B, 1, cdiv(reach, 16 * warps * stages))
      pieces: wanted + B if ragged else B * splits
    scratch:
      partials: {dtype: float32, shape: [teams, pieces, ROWS, D // 4, 8]}
      finished: {dtype: int32, shape: [B, teams], zeroed: true}
    dispatches:
      - name: decode
        template: balanced_decode.cu.jinja
        grid: [teams, pieces]
        threads: 32 * warps
        shared: tile_bytes

  # One dispatch for many queries.
  flash:
    when: KEYS * max(k_row, v_row) < 2**31
    params: {two_loops: false, warps: 4}
    sweep: S > 1
    let:
      ROWS: 16 if dtype == float32 else 64
      KEYS: 16 if dtype == float32 else clamp(pow2(max_shared) // 8 // row_bytes, 16, 64)
      WINDOWED: window > 0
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
    each: {D: [64, 128], dtype: [float16, bfloat16], form: [plain]}
    params: {take_turns: false, slices: 1, splits: 1, parted: false}
    sweep: false
    let:
      tiles: cdiv(S * G, 64 * groups)
      folded: units // Hkv if groups == 1 and B == 1 and Hkv * tiles <= 2 * units else tiles
      # A cluster of more than two cannot use the multiprocessors that its GPC has left over.
      room: (units if splits == 2 else units * 10 // 11) // splits
      parts: clamp(min(room // (B * Hkv * tiles), reach // (256 * splits)), 1, 8) if parted else 1
    dispatches:
      - &hopper_flash
        name: flash
        template: hopper_flash.cu.jinja
        grid: [Hkv * slices * splits, tiles, B * parts]
        threads: 128 * (groups + 1)
        shared: (64 * groups + 2 * stages * KEYS) * PADDED * 2 + 32 * stages
        maps:
          k_boxes: {of: k, box: [1, KEYS, 1, 64], strides: [k_batch, k_row, k_head], swizzle: 128}
          v_boxes: {of: v, box: [1, KEYS, 1, 64], strides: [v_batch, v_row, v_head], swizzle: 128}
  # For `tune`: groups of 64 rows, keys in a tile, and stages.
  hopper_{groups}x{KEYS}x{stages}:
    like: _hopper
    product: {groups: [1, 2, 3], KEYS: [64, 128], stages: [2, 3, 4]}
    when: groups < 3 or KEYS * D < 16384  # or the accumulators spill
  hopper_turns_{KEYS}x{stages}:
    like: _hopper
    params: {groups: 2, take_turns: true}
    product: {KEYS: [64, 128], stages: [2, 3, 4]}
  hopper_halves:
    like: _hopper
    params: {groups: 1, KEYS: 128, stages: 2, slices: 2}
  # For every head and kind of case, with the tiles that suit D. The template works out the same.
  _hopper_fitted:
    like: _hopper
    each: {D: [64, 80, 96, 128, 256], form: [plain, general, paged]}
    params: {groups: 1, take_turns: true}
    let:
      KEYS: 128 if D <= 64 or groups == 2 and D <= 128 else 64
      stages: 3 if groups == 1 and 64 < D <= 128 else 2
  hopper_{groups}:
    like: _hopper_fitted
    product: {groups: [1, 2]}
  hopper_split{splits}:  # The blocks of a cluster share out the keys.
    like: _hopper_fitted
    product: {splits: [2, 3, 4, 6, 8, 16]}
    when: splits <= 8 or units >= 132
  hopper_parts{groups}x{splits}:  # Several clusters do.
    like: _hopper_fitted
    product: {groups: [1, 2], splits: [2, 8]}
    where: (groups, splits) in ((1, 8), (2, 2))
    params: {parted: true}
    scratch:
      partials: {dtype: float32, shape: [B, tiles, Hkv, parts, 64 * groups, D // 4, 8], when: parts > 1}
      finished: {dtype: int32, shape: [B, tiles, Hkv, splits, 4 * groups], zeroed: true, when: parts > 1}
  hopper_grid{groups}:  # The blocks of a cooperative launch do.
    like: _hopper_fitted
    product: {groups: [1, 2]}
    params: {parted: true, LETTERS: 8}
    when: parts > 1
    let:
      # Two small blocks fit on a multiprocessor. Too many for one tile spend their time on the merge.
      room: 2 * units if groups == 1 and D == 64 and row_blocks >= 7 and row_blocks * reach >= 2**17 else units
      parts: clamp(min(room // (B * Hkv * tiles), cdiv(reach, 128)), 1, 64 if D == 64 else 16 if S * G <= 64 else 32)
      lane_bits: bits(cdiv(parts, LETTERS) - 1)
    scratch:
      letters: {dtype: int32, shape: [B, tiles, Hkv, parts, 64 * groups, D], zeroed: true}
    dispatches:
      - {<<: *hopper_flash, cooperative: true}
  _persistent:
    params: {KEYS: 96, slots: 6}
    when:
      - arch == 'sm_90'
      - aligned == 16 and not paged
      - B * S * H < 2**31 and H * G < 2**32
    each: {dtype: [float16, bfloat16]}
    sweep: false
    let:
      ROWS: 64 * groups
      packed: G if ROWS % G <= ROWS // 24 else gcd(G, 64)
      over_packed: 2**16 // packed + 1
      queries: ROWS // packed
      row_tiles: cdiv(S, queries)
      packs: B * H // packed
      section: cdiv(packs, cdiv(4 * B * Hkv * reach * D, 40 * 2**20))
    scratch:
      tickets: {dtype: int32, shape: [1], zeroed: true}
    dispatches:
      - name: flash
        template: persistent_flash.cu.jinja
        grid: min(packs * row_tiles, units)
        threads: 128 * (groups + 1)
        shared: ((query_slots + 1) * ROWS + slots * KEYS) * PADDED * 2 + (5120 if ones else 3072)
        maps:
          q_boxes: {of: q, box: [1, queries, packed, 64], strides: [q_batch, q_row, q_head], swizzle: 128}
          k_boxes: {of: k, box: [1, KEYS, 1, 64], strides: [k_batch, k_row, k_head], swizzle: 128}
          v_boxes: {of: v, box: [1, KEYS, 1, 64], strides: [v_batch, v_row, v_head], swizzle: 128}
  persistent_2:
    like: _persistent
    params: {groups: 2, query_slots: 1, ones: false}
    each: {D: [80, 96, 128]}
  persistent_2_long:
    like: persistent_2
    params: {KEYS: 128, slots: 5}
  persistent_3:
    like: _persistent
    params: {groups: 3, query_slots: 2, ones: true}
    each: {D: [64]}

# Measured on an H100. Another arch, type or head passes over the variants that do not take it.
auto:
  # Unequal lengths are shared out on the device.
  - {when: [ragged, B > 1, S * G <= 8, 8 <= Hkv <= 16], use: balanced_4x2}
  - {when: [ragged, B > 1, S * G <= 32, 64 < D <= 128], use: balanced_8x1}
  - {when: [ragged, B > 1, S * G <= 32], use: balanced_4x2}
  - {when: [ragged, S * G <= 64, row_blocks > 20, reach > 1024], use: hopper_split4}
  # Few rows. Only 7 clusters of 16 blocks fit at once, 15 of 8, or 28 of 4.
  - {when: [few, reach <= 256, "all_teams <= (48 if D <= 128 else 28)"], use: cluster_4x4x2}
  - {when: [few, reach <= 512, all_teams <= 15], use: cluster_8x4x2}
  - {when: [few, reach <= 1024, all_teams <= 7], use: cluster_16x4x2}
  - {when: [few, reach > 2048, "4 < all_teams <= 7 or 1 < all_teams <= 4 and reach <= 4096"], use: cluster_16_wide}
  - {when: [few, "all_teams <= (3 if reach <= 4096 else 4)"], use: grid_8}
  - {when: [few, "all_teams <= (3 if reach <= 4096 else 4)"], use: grid_4}
  - {when: [few, all_teams <= 7], use: cluster_16x8x2}
  - {when: [few, all_teams <= 7], use: cluster_16x4x2}
  - {when: [few, S * G > 16, all_teams <= 40, "reach > (1024 if D > 64 else 4096)"], use: grid_8}
  - {when: [few, S * G > 16, all_teams <= 40, "reach > (1024 if D > 64 else 4096)"], use: grid_4}
  - {when: [few, all_teams <= 15, reach > 2048], use: cluster_8_wide}
  - {when: [few, all_teams <= 15], use: cluster_8x8x2}
  - {when: [few, "all_teams <= (24 if D == 64 and reach <= 4096 else 15)"], use: cluster_8x4x2}
  - {when: [S * G <= 16, D > 64, all_teams <= 28, all_teams > 20 or reach <= 1024], use: cluster_4x4x2}
  - {when: [few, all_teams <= 33, reach > 256], use: grid_8}
  - {when: [few, all_teams <= 33, reach > 256], use: grid_4}
  - {when: [few, all_teams <= 48, D == 64, reach <= 1024], use: cluster_4x4x2}
  - {when: [few, all_teams <= units // 2, D == 64], use: cluster_2x8x2}
  - {when: [few, "all_teams <= units // 2 or all_teams <= 200 and (D == 64 or D <= 128 and all_teams > units and reach > 256)"], use: cluster_2x4x2}
  - {when: [S * G <= 8, D <= 128 or paged], use: balanced_4x2}
  - {when: [S * G <= 8, 2 * B * Hkv > units, not ragged], use: whole_decode}
  # Too few blocks of 64 rows to fill the device, so the keys are split.
  - {when: [row_blocks <= 2, D > 64, reach > 4096], use: hopper_parts1x8}
  - {when: [row_blocks == 16, 64 < D <= 128, 512 < reach <= 16384], use: hopper_split6}
  - {when: [S * G > 64, D > 64, row_blocks >= 10, 3 * pair_blocks <= units, reach > 2048, row_blocks * reach > 2**17], use: hopper_grid2}
  - {when: [S * G > 64, D == 64, 7 <= row_blocks <= 104, row_blocks * reach >= 2**17], use: hopper_grid1}
  - {when: [row_blocks <= 7, reach > 1024, "reach <= 4096 or row_blocks > 2 and reach <= 8192 or row_blocks > 4 and S * G <= 64"], use: hopper_split16}
  - {when: [reach > 4096, "row_blocks <= (12 if S * G > 64 or D == 64 else 7)"], use: hopper_grid1}
  - {when: [S * G > 64, D > 64, units // 4 < pair_blocks <= units // 2, reach >= 2 * S, row_blocks * reach >= 2**18], use: hopper_parts2x2}
  - {when: [row_blocks <= 15, reach > 256], use: hopper_split8}
  - {when: [row_blocks <= 16, reach > 512], use: hopper_split6}
  - {when: [row_blocks <= 28, reach > 512], use: hopper_split4}
  - {when: [S * G > 64, row_blocks <= 32, D == 64, reach > 512], use: hopper_split6}
  - {when: ["row_blocks <= (40 if D <= 128 and S * G <= 64 else 32)", reach > 512], use: hopper_split3}
  - {when: [S * G > 64, row_blocks <= 56, D <= 128, reach > 1024], use: hopper_split4}
  - {when: [row_blocks <= units // 2, reach > 512], use: hopper_split2}
  # A little more than the device holds at once, in smaller pieces.
  - {when: [S * G > 64, D <= 128, units < row_blocks <= 1.2 * units, "reach >= max(4096, 2 * S)"], use: hopper_split3}
  - {when: [S * G > 64, 64 < D <= 128, units < pair_blocks <= 1.5 * units, "reach >= max(4096, 2 * S)"], use: hopper_parts2x2}
  - {when: [D == 64, "units < B * Hkv * cdiv(S * G, 192)", S * G > 128, row_blocks <= 3 * units, "reach >= max(4096, 2 * S)"], use: hopper_split2}
  - {when: [D == 64, S * G > 32, 2 * row_blocks <= 3 * units, "reach > max(4096, 2 * S)"], use: hopper_split2}
  - {when: [row_blocks <= units, D <= 128, S * G > 32, "reach > max(1024, 2 * S)"], use: hopper_split2}
  - {when: row_blocks <= units // 2, use: hopper_halves}
  - {when: [D == 128, row_blocks <= units, S * G > 64], use: hopper_1x128x2}
  # Enough of them.
  - {when: [S * G > 128, "row_blocks > 4 * units or reach > 2 * S and 2 * units < row_blocks <= 3 * units"], use: persistent_3}
  - {when: [S * G > 64, reach > 4096, "row_blocks > (units if reach > 2 * S else 3 * units)"], use: persistent_2_long}
  - {when: [S * G > 64, "row_blocks > 3 * units or reach > 2 * S and row_blocks > units"], use: persistent_2}
  - {when: [S * G > 64, D > 64, "row_blocks > 3 * units or reach > 2 * S and row_blocks > units"], use: hopper_2}
  - {use: hopper_1}
  # Where there is no sm_90 kernel.
  - {when: [S * G <= 64, 2 * B * Hkv > units, not ragged], use: whole_decode}
  - {when: S * G <= 16, use: balanced_4x2}
  - {when: S * G <= 64, use: split_decode}
  - {when: row_blocks > 4 * units, use: flash_long}
  - {use: flash}
