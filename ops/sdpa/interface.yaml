# Attention over a KV cache: S queries sit at C - S, among C of the cache's keys.
operator: sdpa

keys:  # with their defaults
  B: 1
  S: 1
  C: S if S > 1 else 1024
  page: 0  # or the keys in a page, with a block table
  capacity: cdiv(C, page) * page if page > 0 else C
  H: 32
  Hkv: gcd(H, 8)
  D: 64
  dtype: float16
  pos: "'host'"  # or int32 or int64: input_pos is a device tensor, and C only guides the launch
  lengths: "'equal'"  # or a device tensor: full (all C), uniform (0 to C) or log_uniform (C / 64 to C)
  window: 0  # or how near a key must be: a query sees those under `window` places away
  causal: true

optional: [page, lengths, window, causal, device_lengths, block_table, mask]

require:
  sizes must be at least 1: min(B, S, H, Hkv) >= 1
  C must be at least 1: C >= 1
  S must not exceed C: S <= C or not causal
  S must not exceed C with a position on the device: S <= C or pos == 'host'
  C must not exceed the capacity: C <= capacity
  H must be a multiple of Hkv: H % Hkv == 0
  D must be from 4 to 256: 4 <= D <= 256
  dtype must be float16, bfloat16 or float32: dtype in (float16, bfloat16, float32)
  pos must be host, int32 or int64: pos in ('host', int32, int64)
  lengths must be equal, full, uniform or log_uniform: lengths in ('equal', 'full', 'uniform', 'log_uniform')
  lengths take the place of pos: lengths == 'equal' or pos == 'host'
  a page must hold at least 16 keys: page == 0 or page >= 16
  the capacity must be whole pages: page == 0 or capacity % page == 0
  the window must not be negative: window >= 0

derived:
  G: H // Hkv
  ragged: lengths != 'equal'
  paged: page > 0
  plain: causal and not (ragged or paged or window)
  # A query sees this many keys before and after its own, where the sequence has them.
  behind: min(window - 1, capacity + S) if window else capacity + S
  ahead: 0 if causal else behind
  reach: min(C, behind + S)  # the keys that some query sees
  table_row: capacity // page if paged else 0
  pages: B * table_row if paged else B
  page_rows: page or capacity
  clusters: B * Hkv * cdiv(S * G, 8)  # for users' own rules
  all_teams: B * Hkv * cdiv(S * G, 16)  # A team of decode blocks has up to 16 rows of a KV head.
  row_blocks: B * Hkv * cdiv(S * G, 64)
  pair_blocks: B * Hkv * cdiv(S * G, 128)
  # Whether teams are the quicker way. Those of one KV head all read its keys.
  few: >-
    S * G <= 16
    or S * G <= 32 and all_teams <= 128 and all_teams * reach <= (2**17 if D > 64 or reach <= 4096 else 2**16)
    or S * G <= 64 and all_teams <= 64 and all_teams * reach <= 2**16
  # Strides in elements, and the bytes that every row is aligned to. The torch op overrides them.
  q_head: D
  q_row: H * D
  q_batch: S * H * D
  k_head: D
  k_row: Hkv * D
  k_batch: page_rows * Hkv * D
  v_head: D
  v_row: Hkv * D
  v_batch: page_rows * Hkv * D
  aligned: gcd(D * sizeof(dtype), 16)

inputs:
  q: {dtype: dtype, shape: [B, S, H, D]}
  k: {dtype: dtype, shape: [pages, page_rows, Hkv, D]}
  v: {dtype: dtype, shape: [pages, page_rows, Hkv, D]}
  input_pos: int32
  device_pos: {dtype: pos, shape: [1], when: pos != 'host'}
  scale: float32
  device_lengths: {dtype: int32, shape: [B], when: ragged}
  block_table: {dtype: int32, shape: [B, table_row], when: paged}
  mask: text  # the window, and whether it is causal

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
  splits:  # each way that the rules share out a few blocks' keys
    - {S: [2, 24, 40, 56, 72, 128], C: [1024, 8192], D: 128, dtype: bfloat16}
    - {S: [1, 4], C: [4096, 32768], H: 8, Hkv: 1, D: [128, 256], dtype: bfloat16}
    - {S: 2048, H: 16, Hkv: 8, D: 256, dtype: bfloat16}
  serving:
    - with: &served
        - {H: 32, Hkv: 8, D: 64, dtype: bfloat16}   # Llama-3.2-1B
        - {H: 32, Hkv: 8, D: 128, dtype: bfloat16}  # Llama-3.1-8B
        - {H: 28, Hkv: 4, D: 128, dtype: bfloat16}  # Qwen2.5-7B
      C: [512, 4096, 32768]
    - {with: *served, B: 8, C: 2048}
    - {with: *served, B: 32, C: 4096}
    - {with: *served, S: [4, 256], C: 4096}
    - {with: *served, S: [512, 2048, 8192]}
    - {with: *served, B: 4, S: 1024}
    - {with: *served, B: 32, C: 8192, lengths: log_uniform, page: [0, 16]}
