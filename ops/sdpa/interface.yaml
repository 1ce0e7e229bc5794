# Causal attention over a KV cache: S queries sit at C - S, and see C of the cache's keys.
operator: sdpa

keys:  # with their defaults
  B: 1
  S: 1
  C: S if S > 1 else 1024
  capacity: C
  H: 32
  Hkv: gcd(H, 8)
  D: 64
  dtype: float16
  pos: "'host'"  # or int32 or int64: input_pos is a device tensor, and C only guides the launch

require:
  sizes must be at least 1: min(B, S, H, Hkv) >= 1
  C must be at least 1: C >= 1
  S must not exceed C: S <= C
  C must not exceed the capacity: C <= capacity
  H must be a multiple of Hkv: H % Hkv == 0
  D must be from 4 to 256: 4 <= D <= 256
  dtype must be float16, bfloat16 or float32: dtype in (float16, bfloat16, float32)
  pos must be host, int32 or int64: pos in ('host', int32, int64)

derived:
  G: H // Hkv
  clusters: B * Hkv * cdiv(S * G, 8)
  row_blocks: B * Hkv * cdiv(S * G, 64)
  # Strides in elements, and the bytes that every row is aligned to. The torch op overrides them.
  q_head: D
  q_row: H * D
  q_batch: S * H * D
  k_head: D
  k_row: Hkv * D
  k_batch: capacity * Hkv * D
  v_head: D
  v_row: Hkv * D
  v_batch: capacity * Hkv * D
  aligned: gcd(D * sizeof(dtype), 16)

inputs:
  q: {dtype: dtype, shape: [B, S, H, D]}
  k: {dtype: dtype, shape: [B, capacity, Hkv, D]}
  v: {dtype: dtype, shape: [B, capacity, Hkv, D]}
  input_pos: int32
  device_pos: {dtype: pos, shape: [1], when: pos != 'host'}
  scale: float32

outputs:
  out: {dtype: dtype, shape: [B, S, H, D]}

tuning: {dynamic: C, ignore: [capacity]}

cases:
  default:
    - with: &models
        - {H: 32, Hkv: 8, D: 64}   # Llama-3.2-1B
        - {H: 16, Hkv: 8, D: 128}  # Qwen3-0.6B
        - {H: 24, Hkv: 8, D: 128}  # Phi-4-mini
      C: [512, 1024, 4096]
    - {with: *models, S: [128, 512]}
    - {C: 1024, capacity: 32768, pos: [host, int64]}
    - {S: 128, capacity: 32768}
    - &ragged_decode {B: 2, C: 77, capacity: 80, H: 6, Hkv: 2, D: 20, dtype: float32}
    - {S: 37, C: 70, capacity: 75, H: 6, Hkv: 2, D: 20, dtype: float32}
    - {C: 777, H: 12, Hkv: 4, D: 80, dtype: bfloat16}
  small:  # for software devices and test_sdpa_check
    - {C: 300, H: 8, Hkv: 2, dtype: [float16, float32]}
    - {S: 36, H: 2, Hkv: 1, D: 32}
    - *ragged_decode
    - {S: 19, C: 70, capacity: 75, H: 3, Hkv: 1, D: 20, dtype: float32}
    - {S: 3, C: 130, capacity: 160, H: 2, Hkv: 1, D: 6, dtype: bfloat16, pos: int64}
  model:  # for --model, which sets H, Hkv and D
    - {C: [512, 1024, 4096]}
    - {S: [128, 512]}
  untuned:
    - with:
        - {H: 32, Hkv: 8, D: 128}  # Qwen3-VL-4B
        - {H: 28, Hkv: 4, D: 128}  # Qwen2.5-7B
        - {H: 4, Hkv: 1, D: 256}   # Gemma-3-1B
        - {H: 12, Hkv: 12, D: 64}  # GPT-2
        - {H: 32, Hkv: 32, D: 96}  # Phi-3-mini
      C: [777, 3000]
    - {with: [{H: 32, Hkv: 8, D: 128}, {H: 28, Hkv: 4, D: 128}, {H: 12, Hkv: 12, D: 64}], S: [777, 3000]}
  tiles:  # edges of the CUDA kernels' tiles
    - {B: 2, S: [1, 5], C: [5, 131, 2100], capacity: 2200, H: 6, Hkv: 2, D: [64, 80], pos: int32}
    - {S: 70, C: 200, H: 6, Hkv: 2, D: [64, 128], dtype: bfloat16}
  long:
    - {with: *models, C: 32768}
  batched:
    - {with: *models, B: 32, C: 4096}
  chunked:
    - {with: *models, S: [4, 256], C: 4096}
  prefill_4096:
    - {with: *models, S: 4096}
