defaults:
  let:
    CHECKED: bounds != 'none'
    POOLED: pooling != 'none'
    ALIGN: gcd(aligned, VECTOR)
  align: {weights: 16, trained: 16, grad: 16, total_D: aligned}

variants:
  # LANES lanes take a bag, and each loads VECTORS vectors of a row.
  lanes_{LANES}x{VECTORS}:
    product: {LANES: [4, 8, 16, 32, 64], VECTORS: [1, 2, 4]}
    where: (LANES, VECTORS) in lane_union((32, 64))
    when: [step == 'forward', "(LANES, VECTORS) in lane_configs(wave)"]
    sweep: [step == 'forward', "(LANES, VECTORS) == lane_config(wave, min(row_vectors, 128))"]
    params: {AHEAD: 4, warps: 4}  # AHEAD rows of a bag are in flight.
    each: {BITS: [4, 8, 16, 32]}
    let: {BAGS: warps * wave // LANES}
    dispatches:
      - template: forward.py.jinja
        grid: ["cdiv(B, BAGS)", T, "cdiv(row_vectors, LANES * VECTORS)"]
        warps: warps
        stages: 1

  # CUDA C++. SHARE warps divide a bag, and each has AHEAD rows in flight.
  staged_{SHARE}x{AHEAD}:
    product: {SHARE: [1, 2, 4], AHEAD: [5, 10, 20]}
    where: SHARE * AHEAD <= 40
    when:
      - backend == 'cuda' and arch != 'sm_75'
      - step == 'forward' and POOLED and E <= 2 ** 32
      - aligned >= (8 if BITS in (4, 16) else 4)
      - BITS > 8 or pieces <= 32
    sweep: false
    params: {STAGE: 60}
    each: {BITS: [4, 8, 16, 32], out: [float16, float32], warps: [2, 4]}
    let:
      warps: max(SHARE, 2)
      later: 327680 // max(L, 1)  # bags whose indices L2 holds, ahead of their turn
      pieces: cdiv(D * BITS + (32 if BITS <= 8 else 0), 128)
      lanes: max(cdiv(pieces, cdiv(pieces, 32 if BITS <= 8 else 16)), 2)
      bags_in_warp: 32 // lanes
      wide_index: index == int64
    dispatches:
      - template: staged.cu.jinja
        grid: ["cdiv(B, warps // SHARE * bags_in_warp)", "cdiv(pieces, lanes)", T]
        threads: 32 * warps
        shared: warps * bags_in_warp * (STAGE + 1) * (8 if weighted else 4)

  # Sorts the lookups by row, then updates each row once.
  sorted:
    when: [step != 'forward', row_vectors <= 1024, key_bits <= 33, row_bits + owner_bits + position_bits <= 63]
    params: {AHEAD: 2, CHUNK: 16}  # A group of lanes walks CHUNK sorted lookups.
    sweep: step != 'forward'
    let:
      position_bits: bits(N - 1)
      row_bits: bits(E - 1)
      owner_bits: bits(T - 1)
      # Lookups start in the order of their features, and the sort is stable. So where a table's
      # features are adjacent, sorting by row alone brings a row's lookups together.
      key_bits: row_bits if adjacent else row_bits + owner_bits
      passes: max(cdiv(key_bits, 11), 1)
      DIGIT: max(cdiv(key_bits, passes), 4)
      TILE: 2048 if N > 2048 else 128
      tiles: cdiv(N, TILE)
      sort_warps: 8 if TILE == 2048 else 1
      TILES: 256 if N > 2048 else 16
      DIGITS: min(1024 // TILES, 2 ** DIGIT)
      LANES: lane_config(wave, row_vectors)[0]
      WIDTH: LANES * lane_config(wave, row_vectors)[1] * VECTOR
      warps: max(WIDTH // VECTOR // wave, 2)
      GROUPS: warps * wave * VECTOR // WIDTH
      chunks: cdiv(N, CHUNK)
      SCALED: weighted or pooling == 'mean'
    scratch:
      entries: {dtype: int64, shape: [N]}
      staged: {dtype: int64, shape: [N]}
      starts: {dtype: int32, shape: [2 ** DIGIT + 1, tiles]}
      moves: {dtype: int32, shape: [2 ** DIGIT, tiles]}
      sources: {dtype: int64, shape: [N]}
      factors: {dtype: float32, shape: [N], when: SCALED}
      partials: {dtype: float32, shape: [chunks, 2, WIDTH]}
    dispatches:
      - {name: link, template: link.py.jinja, grid: ["cdiv(B, 16)", T]}
      - {name: sort_tiles, template: sort.py.jinja, entry: tbe_sort_tiles, grid: tiles, warps: sort_warps, let: {shift: position_bits + 0 * DIGIT}, when: passes > 0}
      - {name: rank, template: sort.py.jinja, entry: tbe_rank, grid: "cdiv(2 ** DIGIT, DIGITS)", when: passes > 0}
      - {name: scatter, template: sort.py.jinja, entry: tbe_scatter, grid: tiles, let: {shift: position_bits + 0 * DIGIT}, when: passes > 0}
      - {name: sort_tiles, template: sort.py.jinja, entry: tbe_sort_tiles, grid: tiles, warps: sort_warps, let: {shift: position_bits + 1 * DIGIT}, when: passes > 1}
      - {name: rank, template: sort.py.jinja, entry: tbe_rank, grid: "cdiv(2 ** DIGIT, DIGITS)", when: passes > 1}
      - {name: scatter, template: sort.py.jinja, entry: tbe_scatter, grid: tiles, let: {shift: position_bits + 1 * DIGIT}, when: passes > 1}
      - {name: sort_tiles, template: sort.py.jinja, entry: tbe_sort_tiles, grid: tiles, warps: sort_warps, let: {shift: position_bits + 2 * DIGIT}, when: passes > 2}
      - {name: rank, template: sort.py.jinja, entry: tbe_rank, grid: "cdiv(2 ** DIGIT, DIGITS)", when: passes > 2}
      - {name: scatter, template: sort.py.jinja, entry: tbe_scatter, grid: tiles, let: {shift: position_bits + 2 * DIGIT}, when: passes > 2}
      - {name: update, template: update.py.jinja, entry: tbe_update, grid: "cdiv(chunks, GROUPS)", warps: warps, stages: 1}
      - {name: finish, template: update.py.jinja, entry: tbe_finish, grid: "cdiv(chunks, GROUPS)", warps: warps, stages: 1}
  sorted_{CHUNK}x{AHEAD}:
    like: sorted
    product: {CHUNK: [16, 32], AHEAD: [2, 4]}
    where: (CHUNK, AHEAD) != (16, 2)
    sweep: false

auto:
  - {when: step != 'forward', use: sorted}
  # Measured on an H100. AMD's archs pass over these.
  - {when: [wave == 32, L <= 5], use: staged_1x5}
  - {when: [wave == 32, L <= 10], use: staged_1x10}
  - {when: [wave == 32, BITS == 4], use: staged_2x10}
  - {when: [wave == 32, D * BITS <= 512], use: staged_4x5}
  - {when: wave == 32, use: staged_1x20}
  - {when: row_vectors <= 4, use: lanes_4x1}
  - {when: row_vectors <= 8, use: lanes_8x1}
  - {when: row_vectors <= 16, use: lanes_16x1}
  - {when: row_vectors <= 32, use: lanes_32x1}
  - {when: [wave == 32, row_vectors <= 64], use: lanes_32x2}
  - {when: [wave == 64, row_vectors <= 64], use: lanes_64x1}
  - {when: wave == 32, use: lanes_32x4}
  - {when: wave == 64, use: lanes_64x2}
