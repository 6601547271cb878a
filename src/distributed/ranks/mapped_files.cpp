#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "distributed/ranks/collectives.hpp"
#include "ferry/distributed_files.hpp"
#include "io/formats.hpp"
#include "runtime/host_convert.hpp"

namespace ferry::distributed {
namespace {

namespace fs = std::filesystem;

/// What a rank holds of a file besides its own part.
constexpr std::int64_t kBandBytes = 4 << 20;

struct Unmap {
  std::int64_t bytes;
  void operator()(void* memory) const { munmap(memory, bytes); }
};

/// No data for a pipe, or a file that is empty or cannot be mapped.
Array map_bytes(const fs::path& path) {
  std::error_code irregular;
  const auto bytes = static_cast<std::int64_t>(fs::file_size(path, irregular));
  if (irregular) return {};
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  void* memory = mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE, descriptor, 0);
  close(descriptor);
  if (memory == MAP_FAILED) return {};
  return {Buffer(std::shared_ptr<void>(memory, Unmap{bytes})),
          View(static_cast<std::uint8_t*>(memory), {bytes})};
}

/// A file's bytes on every rank: mapped if all can do that, and otherwise sent by rank 0.
Array share_bytes(const Ranks& ranks, const fs::path& path) {
  Array bytes = map_bytes(path);
  const std::vector<std::int64_t> sizes = all_gather(ranks, bytes.data ? bytes.size() : -1);
  if (std::ranges::min(sizes) > 0) {
    ranks.agree(path.native() + ", which differs between them", bytes.size());
    return bytes;
  }
  if (ranks.rank() == 0) bytes = read_bytes(path);
  const std::int64_t size = all_gather(ranks, bytes.size())[0];
  Exchange exchange;
  for (int peer = 1; peer < ranks.size() && ranks.rank() == 0; ++peer) exchange.send(peer, bytes);
  if (ranks.rank() > 0) exchange.receive(0, bytes = Array({DType::u8, {size}}));
  exchange.run(ranks);
  return bytes;
}

}  // namespace

Array map_array(const Ranks& ranks, const fs::path& path, Warnings* warnings) {
  return ranks.together(
      [&] { return formats::parse_array(path, share_bytes(ranks, path), warnings); });
}

Model map_model(const Ranks& ranks, const fs::path& path, const ModelOptions& options) {
  return ranks.together(
      [&] { return formats::parse_model(path, share_bytes(ranks, path), options); });
}

Array load(const Array& whole, const ConstView& part, DType dtype) {
  const auto* mapping = std::get_deleter<Unmap>(whole.buffer().memory());
  if (mapping == nullptr || part.rank() == 0) return convert(part, dtype);
  // Touching a page maps its neighbours too, which would add up to far more than the part.
  const auto step_along = [&](int axis) { return part.shape[axis] > 1 ? part.strides[axis] : 0; };
  const int axis = std::ranges::max(std::views::iota(0, part.rank()), {}, step_along);
  const std::int64_t at_once = kBandBytes / (step_along(axis) * size_of(part.dtype) + 1) + 1;
  auto* bytes = static_cast<std::byte*>(whole.buffer().data());
  const auto drop = [&](Range wanted) {
    const Range pages = common({0, mapping->bytes}, wanted);
    madvise(bytes + pages.first, pages.count, MADV_DONTNEED);
  };
  const Array loaded({dtype, part.shape});
  for (std::int64_t first = 0; first < part.shape[axis]; first += at_once) {
    const Range band = common({0, part.shape[axis]}, {first, at_once});
    convert_on_host(band.of(part, axis), band.of(loaded, axis));
    const std::int64_t start = band.of(part, axis).as<std::byte>() - bytes;
    const std::int64_t length = band.count * step_along(axis) * size_of(part.dtype);
    // Not the whole file each time, which would take a time that grows with its square.
    drop({(start / kBandBytes - 1) * kBandBytes, length + 3 * kBandBytes});
  }
  drop({0, mapping->bytes});
  return loaded;
}

}  // namespace ferry::distributed
