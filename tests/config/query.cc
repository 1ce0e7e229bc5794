// Compiles only if the generated header gives these answers.
#include "table.h"

using namespace std::string_view_literals;
using example::gemm::lookup;

static_assert(example::gemm::kSize == 4);
static_assert(lookup(1, 1, 8192, 2048) == "GemmBF16BF16FP32_RCR_narrow"sv);
static_assert(lookup(32, 128, 128, 64, {"bfloat16", "RRR"}) == "GemmBF16BF16FP32_RRR_batched"sv);
static_assert(lookup(1, 8, 4096, 1024, {"float16", "RCR"}) == "Gemm_Hipblaslt_7"sv);
static_assert(lookup(1, 8, 4096, 1024, {"bfloat16", "RCR"}) == nullptr);
static_assert(lookup(1, 1, 2048, 8192) == nullptr);
