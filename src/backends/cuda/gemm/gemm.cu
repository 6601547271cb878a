// Chooses a kernel for a product, and cuts large ones so that the split format's memory is bounded.

#include "backends/cuda/gemm/general.cuh"

namespace ferry::cuda {
namespace {

using namespace split;

/// Two operands of this many values take 1 GiB.
constexpr std::int64_t kMostValues = 1 << 27;
constexpr std::int64_t kMostDepth = 1 << 14;
constexpr std::int64_t kMostLines = Workspace::kCounters / 8 * kPanelLines;

/// The bound leaves room for the split's own error only when K is at least a slab.
bool can_split(const Gpu& gpu, const Product<float>& product) {
  return gpu.is_hopper && product.k >= kSlabDepth;
}

/// From rates measured on an H200.
bool split_is_faster(const Gpu& gpu, const Product<float>& product) {
  const auto m = static_cast<double>(round_up(product.m, kPanelLines));
  const auto n = static_cast<double>(round_up(product.n, kPanelLines));
  const auto k = static_cast<double>(round_up(product.k, kSlabDepth));
  const double tiles = m * n / (kPanelLines * kPanelLines) / gpu.multiprocessors;
  const double waves = tiles <= 0.5 ? 0.65 : std::ceil(tiles);
  const double split_us = 6 + (m + n) * k * 2.5e-6 + waves * (k * 0.016 + 3);
  const double general_us =
      static_cast<double>(product.m * product.n) * static_cast<double>(product.k) * 4.5e-8;
  return split_us < general_us;
}

void multiply_part(Stream& stream, const Product<float>& part) {
  const std::int64_t slabs = divide_up(part.k, kSlabDepth);
  const std::int64_t row_panels = divide_up(part.m, kPanelLines);
  const std::int64_t panels = row_panels + divide_up(part.n, kPanelLines);
  const std::int64_t panel_bytes = slabs * kStagesPerSlab * kStageBytes;
  const std::int64_t panel_scales = slabs * kPanelLines;
  const auto memory =
      stream.scratch(panels * (panel_bytes + panel_scales * sizeof(float) + sizeof(PanelSummary)));
  auto* halves = static_cast<std::byte*>(memory.get());
  auto* scales = reinterpret_cast<float*>(halves + panels * panel_bytes);
  auto* summaries = reinterpret_cast<PanelSummary*>(scales + panels * panel_scales);
  const Operands operands{{halves, scales, summaries},
                          {halves + row_panels * panel_bytes, scales + row_panels * panel_scales,
                           summaries + row_panels},
                          static_cast<int>(slabs)};
  split_operands(stream, part, operands);
  multiply_halves(stream, part, operands);
  multiply_general(stream, part, true, &operands);
}

/// The length of equal parts of at most `limit`, a multiple of 256.
std::int64_t part_length(std::int64_t length, std::int64_t limit) {
  return round_up(divide_up(length, divide_up(length, limit / 256 * 256)), 256);
}

void multiply_split(Stream& stream, const Product<float>& whole, std::int64_t matrix) {
  const std::int64_t depth = part_length(whole.k, kMostDepth);
  const std::int64_t rows = part_length(whole.m, std::min(kMostLines, kMostValues / depth));
  const std::int64_t cols = part_length(whole.n, std::min(kMostLines, kMostValues / depth));
  for (std::int64_t top = 0; top < whole.m; top += rows) {
    for (std::int64_t left = 0; left < whole.n; left += cols) {
      for (std::int64_t done = 0; done < whole.k; done += depth) {
        const Matrices<float> c = whole.c.from(top, left, matrix);
        multiply_part(stream,
                      {1, std::min(rows, whole.m - top), std::min(cols, whole.n - left),
                       std::min(depth, whole.k - done), whole.a.from(top, done, matrix),
                       whole.b.from(done, left, matrix), c, whole.alpha, done == 0 ? whole.beta : 1,
                       done == 0 ? whole.addend.from(top, left, matrix) : c.as<const float>(),
                       done + depth >= whole.k ? whole.activation : Activation::none, whole.slope});
      }
    }
  }
}

template <class T>
Product<T> product_of(const backend::GemmCall& call) {
  return {call.batch,
          call.m,
          call.n,
          call.k,
          call.a.as<const T>(),
          call.b.as<const T>(),
          call.c.as<T>(),
          static_cast<T>(call.alpha),
          static_cast<T>(call.beta),
          call.c.as<const T>()};
}

}  // namespace

template <class T>
void multiply(Stream& stream, const Product<T>& product, Method method) {
  const Gpu& gpu = stream.gpu();
  if constexpr (std::same_as<T, float>) {
    if (can_split(gpu, product) && (method == Method::split || (method == Method::automatic &&
                                                                split_is_faster(gpu, product)))) {
      for (std::int64_t matrix = 0; matrix < product.batch; ++matrix) {
        multiply_split(stream, product, matrix);
      }
      return;
    }
  }
  if constexpr (std::floating_point<T>) {
    const Product<T> wide = product.m > product.n ? product.transposed() : product;
    // One row shares no loads between its sums, which is what the shallow kernel gains by.
    const bool is_long_row = wide.m == 1 && product.k > 4;
    if (method == Method::automatic &&
        ((!is_long_row && try_as_shallow(stream, product)) || try_as_vector(stream, wide) ||
         try_as_few_rows(stream, wide))) {
      return;
    }
  }
  // Only data-centre GPUs are as fast in float64 on their tensor cores as in float32 without.
  multiply_general(stream, product, gpu.is_hopper && method != Method::fma);
}

template void multiply(Stream&, const Product<float>&, Method);
template void multiply(Stream&, const Product<double>&, Method);
template void multiply(Stream&, const Product<std::uint32_t>&, Method);

void Stream::gemm(const backend::GemmCall& call) {
  const Method method = call.variant == "general" ? Method::general
                        : call.variant == "fma"   ? Method::fma
                        : call.variant == "split" ? Method::split
                                                  : Method::automatic;
  if (call.dtype == DType::f32) return multiply(*this, product_of<float>(call), method);
  multiply(*this, product_of<double>(call), method);
}

}  // namespace ferry::cuda
