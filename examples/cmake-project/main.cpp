// The largest eigenvalue of a small matrix, with the vectors kept on the device between products.
// Usage: power-iteration [DEVICE]

#include <ferry/ferry.hpp>
#include <iostream>
#include <vector>

int main(int argc, char** argv) try {
  const ferry::Queue queue = ferry::Queue::create(ferry::Device(argc > 1 ? argv[1] : "auto"));

  // 2 1 0
  // 1 2 1
  // 0 1 2
  const std::vector row_starts{0, 2, 5, 7};
  const std::vector columns{0, 1, 0, 1, 2, 1, 2};
  const std::vector<double> values{2, 1, 1, 2, 1, 1, 2};
  const ferry::SparseMatrix matrix(queue,
                                   ferry::Csr::from_rows({3, 3}, row_starts, columns, values));

  ferry::Array x = ferry::upload(queue, std::vector<double>(3, 1));
  ferry::Array y(queue, x.spec());
  for (int step = 0; step < 50; ++step) {
    matrix.multiply(queue, x, y);
    std::swap(x, y);
  }
  const ferry::Array last = ferry::download(queue, x);
  const ferry::Array before = ferry::download(queue, y);
  std::cout << last.values<double>()[0] / before.values<double>()[0] << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
