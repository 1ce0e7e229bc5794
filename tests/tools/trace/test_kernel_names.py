import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wavebench.tools.trace.names import canonical, split

SPELLINGS = {
    "void ns::scale<float, 8u, true>(float const*, float*, int)": [
        "_ZN2ns5scaleIfLj8ELb1EEEvPKT_PS1_i",
        "_ZN2ns5scaleIfLj8ELb1EEEvPKT_PS1_i.kd",
        "_ZN2ns5scaleIfLj8ELb1EEEvPKT_PS1_i.intern.b96e08b3df0d779d.kd",
        "void ns::scale<float, 8u, true>(float const*, float*, int) [clone .kd]",
        "void ns::scale<float, 8u, true>(float const*, float*, int) (.kd)",
        "void ns::scale<float, 8u, true>(float const*, float*, int) [clone .isra.0] [clone .kd]",
        "void ns::scale<float, (unsigned int)8, (bool)1>(const T1 *, T1 *, int)",
    ],
    "void (anonymous namespace)::k<A<B<int>>>(A<B<int>>::P, unsigned int const*)": [
        "void (anonymous namespace)::k<A<B<int> > >(A<B<int> >::P, unsigned int const*)",
        "void <unnamed>::k<A<B<int>>>(T1::P, const unsigned int *)",
    ],
    "void k<f(A<int> const&)::{lambda(float)#2}>(int)": [
        "void k<f(A<int> const&)::'lambda0'(float)>(int)",
        "void k<f(const A<int> &)::[lambda(float) (instance 2)]>(int)",
    ],
    "triton_poi_fused_add_0": ["triton_poi_fused_add_0.kd"],
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_every_tool_s_spelling_gives_one_name(name):
    assert {canonical(spelling) for spelling in [name, *SPELLINGS[name]]} == {name}


def test_instantiations_and_overloads_stay_distinct():
    raw = ["void k<1>(int)", "void k<1u>(int)", "void k<2>(int)", "k(float*)", "k(double*)"]
    raw += ["void k<f()::'lambda'()>()", "void k<f()::'lambda0'()>()", "fusion.1", "fusion.2"]
    assert len(set(map(canonical, raw))) == len(raw)


@pytest.mark.parametrize(
    "name", ["<script>", "=1+1", "_Znot mangled", "_Z", "Memcpy HtoD (Pinned -> Device)", ".kd"]
)
def test_what_is_not_c_plus_plus_is_kept(name):
    assert (canonical(name), split(name)) == (name, (name, None))


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("void ns::k<A<int>, 3>(A<int>)", ("ns::k", "A<int>, 3")),
        ("vecCopy(double*, int)", ("vecCopy", None)),
        ("void (anonymous namespace)::k<int>()", ("(anonymous namespace)::k", "int")),
        ("std::enable_if<!(false), void>::type ns::k<int>(int)", ("ns::k", "int")),
        ("void Outer<int>::run<2>(int)", ("Outer::run", "2")),
        ("k<int>", ("k", "int")),
    ],
)
def test_the_base_name_is_apart_from_the_template_arguments(name, parts):
    assert split(name) == parts


def test_a_very_deep_symbol_does_not_crash_the_demangler():
    assert canonical("_Z1f" + "P" * 4000 + "i") == "f(int" + "*" * 4000 + ")"
    assert canonical(longer := "_Z1f" + "P" * 10**6 + "i") == longer


PIECES = [*"<>()[]{},*& ", "::", "const ", "T1", "k", "'lambda'(", "[lambda(", "_Z1f", ".kd", ", "]


@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_any_text_has_a_name_and_a_base(text):
    name = canonical(text)
    assert bool(name) == bool(split(name)[0]) == bool(text.strip())
