import threading

import pytest
import torch

from support.runners import runner
from wavebench import InputError
from wavebench.ops.sdpa import sdpa
from wavebench.ops.sdpa.reference import attention


def make(S=1, capacity=1024, B=1, H=32, Hkv=8, D=64, dtype=torch.float16):
    q = torch.randn(B, S, H, D, dtype=dtype, device="cuda")
    k, v = torch.randn(2, B, capacity, Hkv, D, dtype=dtype, device="cuda")
    return q, k, v


def assert_right(out, q, k, v, position, scale=None):
    scale = q.shape[3] ** -0.5 if scale is None else scale
    exact = attention(q, k, v, position, scale, torch.float64)
    allowed = 4 * torch.finfo(q.dtype).eps * exact.abs().max()
    assert (out - exact).abs().max() <= allowed


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("S", [1, 3, 200])
def test_positions(S):
    q, k, v = make(S, B=2)
    assert_right(sdpa(q, k, v), q, k, v, 1024 - S)
    for position in (0, 1, 63, 64, 700):
        assert_right(sdpa(q, k, v, position), q, k, v, position)
        assert_right(sdpa(q, k, v, torch.tensor(position, device="cuda")), q, k, v, position)


@pytest.mark.parametrize("scale", [0.05, -0.1, 0.0])
def test_scales(scale):
    q, k, v = make(200)
    assert_right(sdpa(q, k, v, scale=scale), q, k, v, 824, scale)


def test_head_major_and_misaligned_caches_are_read_in_place():
    q, k, v = make()
    k, v = (t.transpose(1, 2).contiguous().transpose(1, 2) for t in (k, v))
    assert_right(sdpa(q, k, v), q, k, v, 1023)
    q, k, v = (t[..., 1:] for t in make(D=65))
    sdpa(q, k, v)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    out = sdpa(q, k, v)
    assert torch.cuda.max_memory_allocated() - before < k.nbytes / 4
    assert_right(out, q, k, v, 1023)


@pytest.mark.parametrize("Hkv", [8, 1])
def test_one_graph_follows_a_decode_loop(Hkv):
    q, k, v = make(capacity=4096, Hkv=Hkv)
    position = torch.zeros(1, dtype=torch.int64, device="cuda")
    sdpa(q, k, v, position)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = sdpa(q, k, v, position)
    for step in (0, 1, 127, 128, 2000, 4095):
        position.fill_(step)
        q.normal_()
        graph.replay()
        assert_right(out, q, k, v, step)
    for outside in (-1, 4096, 2**32):
        position.fill_(outside)
        graph.replay()
        assert out.isnan().all()


@pytest.mark.parametrize("S", [1, 4, 150])
def test_one_graph_follows_the_lengths_and_the_block_table(S):
    q = make(S, B=9, H=14, Hkv=2, D=128)[0]
    _, k, v = make(capacity=16, B=1200, Hkv=2, D=128)
    lengths = torch.zeros(9, dtype=torch.int32, device="cuda")
    table = torch.zeros(9, 128, dtype=torch.int32, device="cuda")
    sdpa(q, k, v, lengths=lengths, block_table=table)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = sdpa(q, k, v, lengths=lengths, block_table=table)
    for longest in (1, 40, 2049):
        lengths.random_(longest)
        table.copy_(torch.randperm(1200)[: table.numel()].view_as(table))
        graph.replay()
        exact = attention(q, k, v, 0, 128**-0.5, torch.float64, lengths, table)
        torch.testing.assert_close(out, exact.half(), atol=1e-3, rtol=2e-3)


@pytest.mark.parametrize(("S", "capacity"), [(2, 500), (4, 20000), (100, 8192), (2000, 2000)])
def test_nan_in_v_reaches_only_the_queries_that_see_it(S, capacity):
    q, k, v = make(S, capacity, D=128)
    clean, unharmed = sdpa(q, k, v), S // 2
    v[:, capacity - S + unharmed] = torch.nan
    out = sdpa(q, k, v)
    assert out[:, unharmed:].isnan().all()
    torch.testing.assert_close(out[:, :unharmed], clean[:, :unharmed], atol=1e-3, rtol=2e-3)


@pytest.mark.parametrize("Hkv", [8, 2])  # Two heads' blocks wait for each other.
def test_streams_threads_and_graphs_share_no_scratch(Hkv):
    work = [make(capacity=8192, Hkv=Hkv) for _ in range(4)]
    alone = [sdpa(*inputs) for inputs in work]
    graphs = [torch.cuda.CUDAGraph() for _ in work]
    captured = []
    for graph, inputs in zip(graphs, work, strict=True):
        with torch.cuda.graph(graph):
            captured.append([sdpa(*inputs) for _ in range(50)])
    torch.cuda.synchronize()
    eager = [[] for _ in work]

    def loop(number):
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda._sleep(100_000_000)  # Lets every stream's launches pile up, then overlap.
            graphs[number].replay()
            eager[number] += [sdpa(*work[number]) for _ in range(100)]

    threads = [threading.Thread(target=loop, args=(number,)) for number in range(len(work))]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    torch.cuda.synchronize()
    for expected, *groups in zip(alone, eager, captured, strict=True):
        assert sum(torch.equal(out, expected) for group in groups for out in group) == 150


def test_a_position_outside_the_cache_is_refused():
    with pytest.raises(InputError, match="C must not exceed the capacity"):
        sdpa(*make(), 1024)


@pytest.mark.parametrize(("C", "seed"), [(300, 1500951387), (300, 1500951388), (4096, 0)])
def test_an_unsplit_cache_meets_the_tolerance_in_fp32(C, seed):
    keys = {"C": C, "H": 8, "Hkv": 2, "dtype": "float32"}
    for variant in ("whole_decode", "flash", "tiled"):
        runner("sdpa").expect_reference(keys, seed, variant)
