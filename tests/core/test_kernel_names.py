import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from warpmill._core.kernel_names import short_name, short_names


@pytest.mark.parametrize(
    ("name", "short"),
    [
        ("step(float *, const float *, int)", "step"),
        ("ampere_sgemm_128x64_nn", "ampere_sgemm_128x64_nn"),
        ("void <unnamed>::softmax<float, (int)4>(T2 *)", "softmax"),
        ("void a::(anonymous namespace)::copy<a::Opaque<4u>>(T1 *)", "copy"),
        ("fmha_f32(Attention::Kernel<float, cutlass::arch::Sm80>::Params)", "fmha_f32"),
        ("void cutlass::Kernel2<cutlass_80_sgemm>(T1::Params)", "Kernel2<cutlass_80_sgemm>"),
        (
            "void at::native::vectorized_elementwise_kernel<(int)4, "
            "at::native::FillFunctor<float>, std::array<char *, (unsigned long)1>>(int, T2, T3)",
            "elementwise<FillFunctor>",
        ),
        (
            "void at::native::reduce_kernel<(int)512, (int)1, at::native::ReduceOp<float, "
            "at::native::ArgMaxOps<float>, unsigned int, long, (int)4, (int)4>>(T3)",
            "reduce<ArgMaxOps>",
        ),
        ("void kernel<(int)4>(Node *)", "kernel"),
        ("_Z7Kernel2PbS_S_S_i", "Kernel2"),
        ("_Znot_mangled", "_Znot_mangled"),
        ("=1+1", "=1+1"),
        ("", "(no name)"),
        (
            "nvjet_sm90_tst_64x8_64x16_2x1_v_bz_splitK_TNT",
            "nvjet_sm90_tst_64x8_64x16_2x1_v_bz_splitK_…",
        ),
        ("k" * 100, "k" * 43 + "…"),
    ],
)
def test_short_names(name, short):
    assert short_name(name) == short


def test_names_that_come_out_alike_are_numbered():
    assert short_names(["a::k<1>()", "j()", "a::k<2>()"]) == ["k", "j", "k #2"]


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.text("_Zk:<>(), &", max_size=80))
def test_any_text_has_a_short_name(name):
    assert 0 < len(short_name(name)) <= 44
