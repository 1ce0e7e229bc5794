operator: probes
keys: {words: 0}
inputs:
  data: {dtype: int32, shape: [words]}

variants:
  begin:
    dispatches:
      - template: probes.py.jinja
        entry: wavebench_begin
        let: {BLOCK: 8192}
        warps: 8
        grid: max(words // BLOCK, 1)
    align: {data: 16, words: 16}
  unpin:
    when: backend == 'cuda' and arch != 'sm_75'
    let: {BLOCK: 8192}
    dispatches:
      - {name: pin, template: probes.py.jinja, entry: wavebench_pin, warps: 8, grid: words // BLOCK}
      - {name: unpin, template: probes.py.jinja, entry: wavebench_unpin, warps: 8, grid: words // BLOCK}
    align: {data: 16}
  end:
    dispatches: [{template: probes.py.jinja, entry: wavebench_end, grid: 1, warps: 1}]
  lanes:
    dispatches: [{template: probes.py.jinja, entry: wavebench_lanes, grid: 1, warps: 4}]

  "{probe}":
    product: {probe: [empty, subgroup, read, multiply, matrix]}
    dispatches:
      - template: probes.glsl.jinja
        local: 128
        grid: words // 8192 if probe in ('read', 'multiply', 'matrix') else 1
        bindings: [data]
