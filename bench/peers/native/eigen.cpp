#include <Eigen/Dense>
#include <Eigen/Sparse>

namespace {

template <class T>
using Vector = Eigen::Matrix<T, Eigen::Dynamic, 1>;
template <class T>
using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

template <class T>
void spmv(int rows, int cols, const int* starts, const int* columns, const void* values,
          const void* x, void* y) {
  const Eigen::Map<const Eigen::SparseMatrix<T, Eigen::RowMajor>> a(
      rows, cols, starts[rows], starts, columns, static_cast<const T*>(values));
  Eigen::Map<Vector<T>>(static_cast<T*>(y), rows).noalias() =
      a * Eigen::Map<const Vector<T>>(static_cast<const T*>(x), cols);
}

template <class T>
void gemm(int m, int n, int k, const void* a, const void* b, void* c) {
  Eigen::Map<Matrix<T>>(static_cast<T*>(c), m, n).noalias() =
      Eigen::Map<const Matrix<T>>(static_cast<const T*>(a), m, k) *
      Eigen::Map<const Matrix<T>>(static_cast<const T*>(b), k, n);
}

}  // namespace

extern "C" void eigen_spmv(int is_double, int rows, int cols, const int* starts, const int* columns,
                           const void* values, const void* x, void* y) {
  (is_double != 0 ? spmv<double> : spmv<float>)(rows, cols, starts, columns, values, x, y);
}

extern "C" void eigen_gemm(int is_double, int m, int n, int k, const void* a, const void* b,
                           void* c) {
  (is_double != 0 ? gemm<double> : gemm<float>)(m, n, k, a, b, c);
}
