#include "measure/check/worker.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstring>
#include <system_error>
#include <thread>
#include <utility>

#include "runtime/fail.hpp"

namespace ferry {
namespace {

using Clock = std::chrono::steady_clock;

/// An exception that left this would run the parent's code a second time; `noexcept` aborts.
[[noreturn]] void run_child(const std::function<void(const Worker::Send&)>& work,
                            int pipe) noexcept {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  work([pipe](const std::string& line) { dprintf(pipe, "%s\n", line.c_str()); });
  // The parent's static objects are not this process's to destroy.
  _exit(0);
}

}  // namespace

Worker::Worker(const std::function<void(const Send&)>& work) {
  std::array<int, 2> ends{};
  // Or the child would print the parent's buffered output again.
  std::fflush(nullptr);
  child_ = pipe2(ends.data(), O_CLOEXEC) == 0 ? fork() : -1;
  if (child_ < 0) throw std::system_error(errno, std::generic_category(), "cannot start a process");
  if (child_ == 0) run_child(work, ends[1]);
  close(ends[1]);
  pipe_ = ends[0];
}

Worker::~Worker() {
  if (child_ != 0) end();
  close(pipe_);
}

std::string Worker::receive(double timeout_seconds) {
  constexpr int kTickMilliseconds = 50;
  // Counted in ticks, so that a pause, as by Ctrl-Z, is not taken for a hang.
  for (std::int64_t ticks = 0; received_.find('\n') == std::string::npos; ++ticks) {
    if (1e-3 * static_cast<double>(ticks * kTickMilliseconds) > timeout_seconds) {
      fail<Lost>("no answer in {} s", timeout_seconds);
    }
    pollfd readable{pipe_, POLLIN, 0};
    if (poll(&readable, 1, kTickMilliseconds) <= 0) continue;
    std::array<char, 4096> block{};
    const ssize_t count = read(pipe_, block.data(), block.size());
    if (count <= 0) throw Lost(end());
    received_.append(block.data(), count);
  }
  std::string line = received_.substr(0, received_.find('\n'));
  received_.erase(0, line.size() + 1);
  return line;
}

std::string Worker::end() {
  const pid_t child = std::exchange(child_, 0);
  kill(child, SIGKILL);
  // A process that is stuck inside a driver may never die, so the wait has an end.
  const Clock::time_point deadline = Clock::now() + std::chrono::seconds(5);
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    if (Clock::now() > deadline) return "stuck in the driver";
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return WIFSIGNALED(status) ? fmt::format("crashed ({})", strsignal(WTERMSIG(status)))
                             : fmt::format("exited with status {}", WEXITSTATUS(status));
}

}  // namespace ferry
