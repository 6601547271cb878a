// The C++ interface for ranks, on any number of them: `mpirun -n N ferry-ranks-test [DEVICE]`.
// Every rank makes the same seeded inputs whole, and works on its part.

#include <fmt/core.h>

#include <cstring>
#include <limits>
#include <source_location>

#include "distributed/devices/split_device.hpp"
#include "distributed/ranges.hpp"
#include "ferry/ferry.hpp"
#include "ferry/mpi.hpp"
#include "runtime/backend.hpp"

namespace {

using namespace ferry;
using distributed::Range;
using distributed::Ranks;

void expect(bool holds, const std::string& text = "",
            std::source_location where = std::source_location::current()) {
  if (!holds) throw std::logic_error(fmt::format("line {}: {}", where.line(), text));
}

void expect(const Verdict& verdict, std::source_location where = std::source_location::current()) {
  expect(verdict.passed(), verdict.passed() ? "" : verdict.differences.front(), where);
}

bool same_bits(const ConstView& a, const ConstView& b) {
  return a.shape == b.shape &&
         std::memcmp(convert(a, a.dtype).data, convert(b, a.dtype).data, a.bytes()) == 0;
}

template <class Failure>
void expect_refusal(const std::string& text, const std::function<void()>& call,
                    std::source_location where = std::source_location::current()) {
  try {
    call();
  } catch (const Failure& error) {
    return expect(std::strstr(error.what(), text.c_str()) != nullptr, error.what(), where);
  }
  expect(false, "nothing was thrown", where);
}

/// The CPU, posing as a device with little memory. It can be made to fail in a product.
class Cramped : public backend::Device, backend::Queue {
 public:
  explicit Cramped(std::string name) : Device(std::move(name)) {}

  [[nodiscard]] std::string description() const override { return name(); }
  [[nodiscard]] std::int64_t memory_bytes() override { return 100'000; }
  std::shared_ptr<backend::Queue> default_queue() override {
    return {static_cast<backend::Queue*>(this), [](backend::Queue*) {}};
  }
  std::unique_ptr<backend::SpmvPlan> plan_spmv(const ferry::Queue&, const Csr&) override {
    return nullptr;
  }
  std::unique_ptr<backend::MlpPlan> plan_mlp(const ferry::Queue& queue,
                                             const std::vector<backend::DenseLayer>& layers,
                                             std::string_view variant) override {
    for (const backend::DenseLayer& layer : layers) weights += layer.weights.size();
    return cpu_.device().implementation().plan_mlp(queue, layers, variant);
  }

  std::int64_t weights = 0;
  int products_left = 0;

 private:
  void gemm(const backend::GemmCall& call) override {
    if (products_left-- == 0) throw OutOfMemory("planted");
    cpu_.implementation().gemm(call);
  }
  void sobel(const backend::SobelCall& /*call*/) override {}
  void checksum(const backend::ChecksumCall& /*call*/) override {}

  ferry::Queue cpu_ = ferry::Device("cpu");
};

/// Unequal parts, with nothing for the second rank.
Range lopsided(const Ranks& ranks, std::int64_t total) {
  std::vector<double> weights(ranks.size());
  for (int rank = 0; rank < ranks.size(); ++rank) weights[rank] = rank == 1 ? 0 : rank + 1;
  return distributed::range_of(Partition::by_weights(total, weights), ranks.rank());
}

Csr rows_of(const Csr& matrix, Range rows) {
  const auto all = matrix.row_starts().subspan(rows.first, rows.count + 1);
  const Range entries{all.front(), all.back() - all.front()};
  std::vector<std::int64_t> starts(all.begin(), all.end());
  for (std::int64_t& start : starts) start -= entries.first;
  return Csr::from_rows({rows.count, matrix.cols()}, starts,
                        entries.of(ConstView(matrix.columns())), entries.of(matrix.values()));
}

void check_spmv(const Ranks& ranks, const Queue& queue, const Csr& whole, Range rows,
                const Array& x) {
  const Csr own = rows_of(whole, rows);
  const distributed::SparseMatrix matrix(ranks, queue, own);
  expect(matrix.shape() == whole.shape() && matrix.rows().first == rows.first);
  Spec result{promote(whole.dtype(), x.dtype), x.shape};
  result.shape[0] = rows.count;
  const Array before = generate::random(result, 3);
  const Array y = convert(before, result.dtype);
  matrix.multiply(queue, matrix.columns().of(x), y, 2, -0.5);
  expect(verify_spmv(own, x, y, {2, -0.5}, before));
  const Array resident = upload(queue, before);
  matrix.multiply(queue, upload(queue, matrix.columns().of(x)), resident, 2, -0.5);
  expect(same_bits(download(queue, resident), y));
}

void test_spmv(const Ranks& ranks, const Queue& queue) {
  const Csr graph = generate::power_law(700, DType::f32, 1);
  const Csr wide = rows_of(graph, {0, 3});
  for (const Csr& whole : {generate::stencil(9, DType::f64, 1), graph, wide, wide.transposed(),
                           rows_of(graph, {0, 0}), graph.with_dtype(DType::c64)}) {
    check_spmv(ranks, queue, whole, distributed::even_share(whole.rows(), ranks),
               generate::random({whole.dtype(), {whole.cols()}}, 2));
    const Array sides =
        generate::random({promote(whole.dtype(), DType::f64), {whole.cols(), 3}}, 2);
    sides.as<double>()[0] = std::numeric_limits<double>::infinity();
    check_spmv(ranks, queue, whole, lopsided(ranks, whole.rows()), sides);
  }
}

void test_only_the_needed_part_of_x_travels(const Ranks& ranks, const Queue& queue) {
  constexpr std::int64_t kSide = 12;
  const Csr whole = generate::stencil(kSide, DType::f64, 1);
  const Range planes = distributed::even_share(kSide, ranks);
  const Range rows{planes.first * kSide * kSide, planes.count * kSide * kSide};
  const distributed::SparseMatrix matrix(ranks, queue, rows_of(whole, rows));
  const Array x = generate::random({DType::f64, {rows.count}}, 1);
  Timeline timeline;
  matrix.multiply(queue.timed(timeline), x, Array(x.spec()));
  const int neighbours = (planes.first > 0 ? 1 : 0) + (planes.end() < kSide ? 1 : 0);
  expect(timeline.shares.at(0).received_bytes == neighbours * kSide * kSide * sizeof(double));
}

/// Small whole numbers, whose products are exact in any order.
Array whole_numbers(const Dims& shape, std::uint64_t seed) {
  const Array values = generate::random({DType::f32, shape}, seed);
  for (float& value : values.values<float>())
    value = static_cast<float>(static_cast<int>(value * 9));
  return values;
}

void test_gemm(const Ranks& ranks, const Queue& queue) {
  for (const auto [m, n, k] : {std::array<std::int64_t, 3>{67, 45, 131},
                               {1, 1, 1},
                               {2, 90, 3},
                               {5, 4, 0},
                               {0, 3, 3},
                               {6000, 3, 1301},
                               {900, 800, 6001},
                               {3, 6000, 1301}}) {
    const Array a = whole_numbers({m, k}, 1);
    const Array b = whole_numbers({n, k}, 2);
    const distributed::Gemm product(ranks, m, n, k);
    const Array wanted = whole_numbers(product.c().shape(), 3);
    const Array c = convert(wanted, DType::f32);
    const Array resident = upload(queue, c);
    gemm(Device("cpu"), product.c().rows.of(a), product.c().cols.of(b).transposed(), wanted,
         {2, 3});
    const View own_b = product.b().of(b.transposed());
    product.multiply(queue, product.a().of(a), own_b, c, {2, 3});
    product.multiply(queue, upload(queue, product.a().of(a)), upload(queue, own_b), resident,
                     {2, 3});
    expect(std::ranges::equal(c.values<float>(), wanted.values<float>()));
    expect(same_bits(download(queue, resident), c));
  }
}

Array run_network(const Ranks& ranks, const Queue& queue, const Model& model, const ConstView& x,
                  const std::string& variant) {
  const Array y(queue, {x.dtype, {x.shape[0], model.layers.back().outputs()}});
  distributed::MLP(ranks, queue, model, variant).run(queue, x, y);
  return download(queue, y);
}

void test_mlp(const Ranks& ranks, const Queue& queue) {
  // So wide that the samples pass in several rounds.
  const Model integers =
      generate::model(std::array<std::int64_t, 4>{3, 17'000, 2, 7}, DType::i32, 1);
  const Array x = generate::random({DType::i32, {lopsided(ranks, 300).count, 3}}, ranks.rank());
  const Array wanted = MLP(Device("cpu"), integers).run(Device("cpu"), x);
  Model floats = generate::model(std::array<std::int64_t, 3>{20, 33, 4}, DType::f32, 1);
  floats.set_activations({Activation::softmax}, {Activation::softmax});
  const Array samples = generate::random({DType::f32, {9, 20}}, ranks.rank());
  for (const std::string variant : {"batch", "rows"}) {
    expect(same_bits(run_network(ranks, queue, integers, x, variant), wanted), variant);
    expect(verify_mlp(floats, samples, run_network(ranks, queue, floats, samples, variant)));
  }
}

void test_weights_that_do_not_fit_are_split(const Ranks& ranks, const Queue& /*queue*/) {
  static Cramped first("first");
  static Cramped second("second");
  const Device pair = distributed::split_over({Device(first), Device(second)}, {1, 2});
  for (const std::int64_t width : {30, 180}) {
    const Model model = generate::model(std::array{width, width, width}, DType::i32, 1);
    const Array x = generate::random({DType::i32, {5, width}}, 1);
    const Array wanted = MLP(Device("cpu"), model).run(Device("cpu"), x);
    const std::int64_t all = 2 * width * width;
    first.weights = 0;
    expect(same_bits(run_network(ranks, Device(first), model, x, "auto"), wanted));
    expect(first.weights == (width == 30 ? all : all / ranks.size()));
    second.weights = 0;
    expect(same_bits(MLP(pair, model).run(pair, x), wanted));
    expect(second.weights == (width == 30 ? all : all * 2 / 3));
  }
}

void test_checksum(const Ranks& ranks, const Queue& queue) {
  const Array data = generate::random({DType::u8, {100'003}}, 1);
  for (const Algorithm algorithm : {Algorithm::sum32, Algorithm::crc32}) {
    const View own = lopsided(ranks, data.size()).of(data);
    expect(verify_checksum(data, checksum(ranks, queue, own, algorithm), algorithm));
  }
}

void test_a_failure_reaches_all_ranks(const Ranks& ranks, const Queue& queue) {
  const bool is_last = ranks.rank() == ranks.size() - 1;
  const std::string suffix = is_last ? "" : fmt::format(" (on rank {})", ranks.size() - 1);
  const Csr whole = generate::stencil(20, DType::f64, 1);
  const Range rows = distributed::even_share(whole.rows(), ranks);
  const distributed::SparseMatrix matrix(ranks, queue, rows_of(whole, rows));
  const Array x = generate::random({DType::f64, {rows.count, 2}}, 1);
  const Array y(x.spec());
  expect_refusal<InputError>("expected x of shape", [&] {
    matrix.multiply(queue, x.slice(0, 0, rows.count - (is_last ? 1 : 0)), y);
  });
  expect_refusal<FileError>("gone" + suffix, [&] {
    ranks.together([&] {
      matrix.multiply(queue, x, y);
      if (is_last) throw FileError("gone", ENOENT);
      matrix.multiply(queue, x, y);
    });
  });

  // While panels too large for MPI to buffer are on their way.
  static Cramped device("cramped");
  device.products_left = is_last ? 0 : 100;
  const distributed::Gemm product(ranks, 300, 300, 300);
  expect_refusal<OutOfMemory>("planted" + suffix, [&] {
    product.multiply(Device(device), whole_numbers(product.a().shape(), 1),
                     whole_numbers(product.b().shape(), 1), whole_numbers(product.c().shape(), 1));
  });
  if (ranks.size() == 1) return;
  expect_refusal<InputError>("the ranks disagree on the type of x or its number of columns", [&] {
    matrix.multiply(queue, x.slice(1, 0, is_last ? 1 : 2), y.slice(1, 0, is_last ? 1 : 2));
  });
  expect_refusal<InputError>("the ranks disagree on the shapes",
                             [&] { distributed::Gemm(ranks, 1, 1, is_last ? 1 : 2); });
}

void test_the_callers_communicator(const Ranks& ranks, const Queue& queue) {
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, ranks.rank() % 2, 0, &half);
  int received = 0;
  MPI_Request waiting = MPI_REQUEST_NULL;
  MPI_Irecv(&received, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, half, &waiting);
  const Ranks some = distributed::ranks_of(half);
  expect(some.rank() == ranks.rank() / 2);
  test_only_the_needed_part_of_x_travels(some, queue);
  const int sent = 7;
  MPI_Send(&sent, 1, MPI_INT, some.rank(), 0, half);
  MPI_Wait(&waiting, MPI_STATUS_IGNORE);
  expect(received == sent);
  MPI_Comm_free(&half);
  expect_refusal<InputError>("intracommunicator", [&] { distributed::ranks_of(half); });
}

}  // namespace

int main(int argc, char** argv) try {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  const Ranks ranks = distributed::ranks_of(MPI_COMM_WORLD);
  set_threads(ranks.local_threads());
  const Queue queue = Queue::create(ranks.local_device(argc > 1 ? argv[1] : "cpu"));
  // Failures come first, since the ranks must stay usable after them.
  for (const auto test :
       {test_a_failure_reaches_all_ranks, test_spmv, test_only_the_needed_part_of_x_travels,
        test_gemm, test_mlp, test_weights_that_do_not_fit_are_split, test_checksum,
        test_the_callers_communicator}) {
    test(ranks, queue);
  }
  fmt::print("passed on {}\n", queue.device().name());
  MPI_Finalize();
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  MPI_Abort(MPI_COMM_WORLD, 1);
}
