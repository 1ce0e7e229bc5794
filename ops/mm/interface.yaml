# out[L, M, N] = activation(a[L, M, K] · b[L, K, N] + bias[N]), accumulated in fp32.
operator: mm

keys:  # with their defaults
  L: 1
  M: 1
  N: 4096
  K: 4096
  dtype: bfloat16
  layout: "'RCR'"  # of a, b and out: by Rows or by Columns. `x @ w` is RRR, `x @ w.T` is RCR.
  epilogue: "'none'"

require:
  sizes must be at least 1: min(L, M, N, K) >= 1
  dtype must be float16, bfloat16 or float32: dtype in (float16, bfloat16, float32)
  layout must be RRR, RCR, CRR or CCR: layout in ('RRR', 'RCR', 'CRR', 'CCR')
  epilogue must be none, bias, relu, gelu, bias_relu or bias_gelu:
    epilogue in ('none', 'bias', 'relu', 'gelu', 'bias_relu', 'bias_gelu')

derived:
  a_by_columns: layout in ('CRR', 'CCR')
  b_by_columns: layout in ('RCR', 'CCR')
  biased: "'bias' in epilogue"
  activation: 1 if 'relu' in epilogue else 2 if 'gelu' in epilogue else 0
  aligned: 256  # bytes, of each operand's address; the torch op overrides it

inputs:  # as they are stored
  a: {dtype: dtype, shape: [L, K if a_by_columns else M, M if a_by_columns else K]}
  b: {dtype: dtype, shape: [L, N if b_by_columns else K, K if b_by_columns else N]}
  bias: {dtype: dtype, shape: [N], when: biased}
  layout: text
  epilogue: text

outputs:
  out: {dtype: dtype, shape: [L, M, N]}

tuning: {dynamic: M}

gemm_config:
  file: shapes.in
  keys: {l: L, m: M, n: N, k: K, dtype: dtype, layout: layout, epilogue: epilogue}

cases:
  default:
    - with: [{K: 4096, N: 1024}, {K: 4096, N: 4096}, {K: 4096, N: 14336}]
      M: [1, 8, 512]
    - {M: 4, K: 4096, N: 12288, layout: RRR}
    - {L: 16, M: 77, K: 768, N: 768, dtype: float16, epilogue: bias_gelu}
  small:  # for software devices and test_mm_check
    - {M: 1, K: 520, N: 12, dtype: float16}
    - {L: 2, M: 5, K: 300, N: 37, layout: RRR, epilogue: bias_relu}
    - {M: 40, K: 72, N: 48, dtype: float16, epilogue: bias_gelu}
    - {M: 19, K: 35, N: 21, dtype: float32, layout: CCR, epilogue: gelu}
  ragged:
    - {L: 3, M: [1, 7, 77], K: 1003, N: 515, layout: [RRR, RCR, CRR, CCR], epilogue: bias_gelu}
    - {L: 2, M: [3, 13, 29], K: 1000, N: 1003, dtype: [float16, float32], epilogue: bias_relu}
  model:  # for --model, which sets K and N
    - {M: [1, 8, 32, 512]}
