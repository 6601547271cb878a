#pragma once

#include "ferry/choice.hpp"
#include "runtime/offers.hpp"

// How long a call on host arrays will take. bench/choice.py compares these with the truth.
namespace ferry {

/// The float32 operations per second of one CPU thread among busy ones.
inline constexpr double kTypicalThreadRate = 50e9;
/// The same for this machine. The first call takes a millisecond.
double measured_thread_rate();

double cpu_seconds(const Demand& demand, double thread_rate, int threads);
/// Without its start.
double gpu_seconds(const Demand& demand, const backend::Offer& gpu, int threads);

}  // namespace ferry
