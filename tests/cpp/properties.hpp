#pragma once

#include <rapidcheck.h>
#include <rapidcheck/detail/TestListenerAdapter.h>

#include "support.hpp"

namespace ferry::test {

/// Tries a RapidCheck property on a few dozen cases, the same ones on every run.
template <class Property>
testing::AssertionResult holds(const Property& property) {
  rc::detail::TestParams parameters;
  parameters.seed = 1;
  parameters.maxSuccess = 40;
  parameters.disableShrinking = true;
  rc::detail::TestListenerAdapter silent;
  const auto result =
      rc::detail::checkTestable(property, rc::detail::TestMetadata{}, parameters, silent);
  if (result.template is<rc::detail::SuccessResult>()) return testing::AssertionSuccess();
  std::ostringstream text;
  rc::detail::printResultMessage(result, text);
  return testing::AssertionFailure() << text.str();
}

inline rc::Gen<Placement> placements() {
  return rc::gen::construct<Placement>(rc::gen::element(0, 1, 3), rc::gen::element(0, 0, 1, 16),
                                       rc::gen::arbitrary<bool>());
}

}  // namespace ferry::test
