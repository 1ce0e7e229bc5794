defaults:
  each: {dtype: [float16, float32]}
  storage: {x: storage, weight: storage, out: storage}

variants:
  # One shader body under four local sizes. x runs along M and y along N.
  _plain:
    params: {local_m: 8, ROWS: 1}
    let:
      along_m: local_m
      along_n: 64 // along_m
      flat: along_m == 64
      groups: cdiv(M * cdiv(N, 4) * 4, 64) if flat else cdiv(M, along_m) * cdiv(N, along_n)
      across: min(groups, 32768) if flat else cdiv(M, along_m)
    facts:
      local_size: "'%d,%d,1' % (along_m, along_n)"
      rows_loaded: min(64, N) + min(cdiv(64, N), M) if flat else min(along_m, M) + min(along_n, N)
      idle_share: round(1 - M * N / (64 * across * cdiv(groups, across)), 3)
    dispatches:
      - name: plain
        template: q8_plain.glsl.jinja
        local: [along_m, along_n]
        grid: [across, "cdiv(groups, across)"]
        bindings: &bindings [out, x, weight, scales, bias]
        push: [M]
        specialize: &constants [K, N, biased, ROWS, wave]
  "{local_m}x{local_n}_{storage}":
    like: _plain
    product: {storage: [buffer, texture], local_m: [64, 8, 4, 2], local_n: [1, 8, 16, 32]}
    where: local_m * local_n == 64
  rule_{storage}:  # picks among those the squarest that leaves few invocations idle
    like: _plain
    product: {storage: [buffer, texture]}
    let:
      along_m: 2 if M <= 2 else 4 if M <= 4 else 8

  subgroup_{storage}:
    product: {storage: [buffer, texture]}
    let:
      ROWS: min(pow2(M), 8)
      lanes: max(wave, 64 if K < 2048 or M > 4 else 128)
    dispatches:
      - name: subgroup
        template: q8_subgroup.glsl.jinja
        local: lanes
        grid: ["cdiv(N, 4)", "cdiv(M, ROWS)"]
        bindings: *bindings
        push: [M]
        specialize: *constants
  tiled_{storage}:
    product: {storage: [buffer, texture]}
    let:
      ROWS: clamp(pow2(M) // 8, 2, 8)
    dispatches:
      - name: tiled
        template: q8_tiled.glsl.jinja
        local: [16, 8]
        grid: ["cdiv(N, 64)", "cdiv(M, 8 * ROWS)"]
        bindings: *bindings
        push: [M]
        specialize: *constants

auto:
  - {when: M <= 32, use: subgroup_buffer}
  - {use: tiled_buffer}
