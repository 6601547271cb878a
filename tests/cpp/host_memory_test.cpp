#include "runtime/host_memory.hpp"

#include <filesystem>
#include <fstream>
#include <map>

#include "support.hpp"

namespace ferry::test {
namespace {

namespace fs = std::filesystem;
using testing::FieldsAre;

/// On a machine with 8000 bytes of memory and 2000 of swap, and these files in /sys/fs/cgroup.
MemoryLimits limits_with(const std::string& groups,
                         const std::map<std::string, std::string>& files) {
  const fs::path root = testing::TempDir() + "ferry-root-" + std::to_string(getpid());
  const auto write = [&](const fs::path& file, const std::string& text) {
    fs::create_directories(file.parent_path());
    std::ofstream(file) << text << '\n';
  };
  write(root / "proc/self/cgroup", groups);
  for (const auto& [name, text] : files) write(root / "sys/fs/cgroup" / name, text);
  const MemoryLimits limits = within_control_group({8000, 10000}, root);
  fs::remove_all(root);
  return limits;
}

TEST(HostMemory, TakesTheLeastLimitOfTheGroupsAbove) {
  EXPECT_THAT(limits_with("0::/", {}), FieldsAre(8000, 10000));
  EXPECT_THAT(limits_with("0::/", {{"memory.max", "500"}}), FieldsAre(500, 2500));
  EXPECT_THAT(limits_with("0::/job:1/step/task", {{"job:1/memory.max", "700"},
                                                  {"job:1/step/memory.max", "900"},
                                                  {"job:1/step/memory.swap.max", "0"},
                                                  {"job:1/step/task/memory.max", "max"},
                                                  {"other/memory.max", "1"}}),
              FieldsAre(700, 700));
}

TEST(HostMemory, ReadsGroupsOfVersionOne) {
  const std::string groups = "5:cpu,cpuacct:/a\n4:memory:/docker/a\n0::/";
  EXPECT_THAT(limits_with(groups, {{"memory/memory.limit_in_bytes", "9223372036854771712"}}),
              FieldsAre(8000, 10000));
  EXPECT_THAT(limits_with(groups, {{"memory/memory.limit_in_bytes", "600"},
                                   {"memory/memory.memsw.limit_in_bytes", "1200"}}),
              FieldsAre(600, 1200));
}

TEST(HostMemory, RefusesTooMuchAndWorksOn) {
  EXPECT_THROW(Buffer(std::int64_t{1} << 46), std::bad_alloc);
  EXPECT_THAT([] { Array({DType::c128, {1 << 30, 1 << 29}}); }, refuses("2^63 bytes or more"));
  EXPECT_EQ(checksum(Device("cpu"), filled<std::uint8_t>({1 << 23}, 1)), 1U << 23);
}

}  // namespace
}  // namespace ferry::test
