defaults:
  each: {dtype: [float16, bfloat16, float32]}
  when: max(L * M * K, L * K * N, L * M * N) < 2**31

variants:
  # A workgroup of `across` x `down` invocations. Each takes ROWS x COLUMNS outputs.
  tiled:
    params: {across: 16, down: 8}
    let:
      ROWS: clamp(pow2(M) // down, 1, 4)
      COLUMNS: 4 if M > down else 1
      DEPTH: 16 if M > down else 64
    facts:
      local_size: "'%d,%d,1' % (across, down)"
    dispatches:
      - name: tiled
        template: mm_tiled.glsl.jinja
        local: [across, down]
        grid: ["cdiv(N, across * COLUMNS)", "cdiv(M, down * ROWS)", L]
        bindings: [out, a, b, bias]
        push: [M, N, K]
        specialize: [ROWS, COLUMNS, DEPTH, a_by_columns, b_by_columns, biased, activation]
  tiled_{across}x{down}:
    like: tiled
    product: {across: [8, 16, 32, 64], down: [1, 4, 8, 16]}
    where: 32 <= across * down <= 256
    sweep: false

auto:
  - {use: tiled}
