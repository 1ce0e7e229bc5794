operator: rmsnorm
keys: {M: 4096, N: 4096}
tuning: {dynamic: M}
inputs:
  x: {dtype: float16, shape: [M, N]}
  weight: {dtype: float16, shape: [N]}
outputs: {out: {dtype: float16, shape: [M, N]}}
cases: {default: [{M: [1, 4096], N: 4096}], small: [{M: 3, N: [64, 1000]}]}
variants:
  warps_{warps}:
    product: {warps: [4, 8]}
    let: {BLOCK: pow2(N)}
    align: {x: 16, weight: 16, N: "gcd(N, 16)"}
    dispatches: [{template: rmsnorm.py.jinja, grid: M, warps: warps}]
auto: [{when: wave == 64, use: warps_4}, {use: warps_8}]
