# out = silu(gate) * up
operator: swiglu
keys: {M: 1, N: 8192, dtype: float16}
tuning: {dynamic: M}
inputs:
  gate: {dtype: dtype, shape: [M, N]}
  up: {dtype: dtype, shape: [M, N]}
outputs:
  out: {dtype: dtype, shape: [M, N]}
cases:
  default: [{M: [1, 512]}]
  small: [{M: 5, N: 203}, {M: 32, N: 512, dtype: float32}]

variants:
  "{storage}_{lanes}":
    product: {storage: [buffer, texture], lanes: [16, 64]}
    each: {dtype: [float16, float32]}
    storage: {gate: storage, up: storage, out: storage}
    let: {rows: 64 // lanes}
    dispatches:
      - template: swiglu.glsl.jinja
        local: [lanes, rows]
        grid: ["cdiv(N, 4 * lanes)", "cdiv(M, rows)"]
        bindings: [out, gate, up]
        push: [M]
        specialize: [N]

auto:
  - {use: buffer_64}
