defaults:
  each: {dtype: [float16, float32]}
  storage: {q: storage, k: storage, v: storage, out: storage}
  let:
    pos_words: 0 if pos == 'host' else sizeof(pos) // 4
    width: C if pos == 'host' else capacity

variants:
  # Three dispatches: QK GEMM, softmax, AV GEMM.
  _three_pass:
    params: {cooperative: true, SPAN: 1}
    let:
      ROWS: 1
      tiles: cdiv(S * G, ROWS)
      lanes: max(wave, clamp(pow2(C) // 8, 64, 256 if S == 1 and max_threads >= 256 else 64))
    scratch:
      scores: {dtype: float32, shape: [B, H, S, width]}
    dispatches:
      - name: qk
        template: sdpa_qk.glsl.jinja
        let: {down: 1 if cooperative or tiles < 8 else 8}
        local: [64 // down, down]
        grid: ["cdiv(width, SPAN * 64 // down)", "cdiv(tiles, down)", B * Hkv]
        bindings: [device_pos, scores, q, k]
        push: &lengths [input_pos, scale, S, capacity, width]
        specialize: &constants [D, G, Hkv, ROWS, wave, pos_words, SPAN]
      - name: softmax
        template: sdpa_softmax.glsl.jinja
        local: lanes
        grid: [S * G, B * Hkv]
        bindings: [device_pos, scores]
        push: *lengths
        specialize: *constants
      - name: av
        template: sdpa_av.glsl.jinja
        local: [lanes if cooperative else 16, 1 if cooperative else 4]
        grid: ["cdiv(D, 4 if cooperative else 64)", "cdiv(tiles, 1 if cooperative else 4)", B * Hkv]
        bindings: [device_pos, scores, out, v]
        push: *lengths
        specialize: *constants
  non_gqa_{storage}:
    like: _three_pass
    product: &storages {storage: [buffer, texture]}
  gqa_{storage}:  # the same shaders and local sizes, with a group's heads in one invocation
    like: _three_pass
    product: *storages
    let:
      ROWS: min(G, 8)
  tiled_{storage}:
    like: _three_pass
    product: *storages
    params: {cooperative: false, SPAN: 4, ROWS: 4}

  # One dispatch for a few queries.
  split_decode_{storage}:
    product: *storages
    when: S * G <= 64
    let:
      lanes: 256 if max_threads >= 256 else 128
      ROWS: 1 if B * S * H * C <= 65536 else min(S * G, 4)  # Sharing loads pays only for many.
      SPAN: pow2(cdiv(D, 4))
      groups: Hkv * cdiv(S * G, ROWS)
      splits: clamp(cdiv(C, lanes // 4), 1, clamp(256 // (B * groups), 1, 32))
    scratch:
      partial_values: {dtype: float32, shape: [B, groups, splits, ROWS, "4 * cdiv(D, 4)"], zeroed: true}
      partial_sums: {dtype: float32, shape: [B, groups, splits, ROWS], zeroed: true}
      finished: {dtype: int32, shape: [B, groups], zeroed: true}
    dispatches:
      - name: decode
        template: sdpa_decode.glsl.jinja
        local: lanes
        grid: [groups, splits, B]
        bindings: [device_pos, out, q, k, v, partial_values, partial_sums, finished]
        push: *lengths
        specialize: *constants

  # The same for one query in fp16, with less code. Splits bring the grid up to `fill` K invocations.
  lean_decode:
    params: {storage: buffer, EARLY: 0}
    when:
      - S == 1 and dtype == float16 and D % 8 == 0
      - SPAN <= wave and SPAN < lanes <= max_threads and 40 * lanes < max_shared
    let:
      SPAN: pow2(cdiv(D, 8))
      lanes: min(512 if max_shared >= 32768 else 256, pow2(max_threads + 1) // 2)
      AHEAD: 2 if B * H * C * D < 2 ** 23 else 4
      fill: 64 if B * H * C * D <= 2 ** 21 else 128
      teams: lanes // SPAN
      splits: clamp(cdiv(C, teams * AHEAD), 1, clamp(1024 * fill // (B * H * lanes), 1, teams))
    scratch:
      mailbox: {dtype: float32, shape: [B, H, splits, 3, D // 2], zeroed: true}
      tickets: {dtype: int32, shape: [B, H], zeroed: true}
    dispatches:
      - name: decode
        template: sdpa_lean.glsl.jinja
        local: lanes
        grid: [H, splits, B]
        bindings: [device_pos, out, q, k, v, mailbox, tickets]
        push: *lengths
        specialize: [D, G, Hkv, _, wave, pos_words, SPAN, AHEAD, EARLY]
  # For `tune` alone: Vulkan does not promise that a device can run these, and one that cannot hangs.
  lean_early_{lanes}x{AHEAD}_{fill}k:
    like: lean_decode
    params: {EARLY: 1}
    product: {lanes: [256, 512, 1024], AHEAD: [1, 2, 4], fill: [64, 96, 128]}
    sweep: false

auto:
  - {when: S == 1, use: lean_decode}
  - {when: S * G <= 64, use: split_decode_buffer}
  - {use: tiled_buffer}
