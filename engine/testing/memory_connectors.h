#pragma once

#include <memory>
#include <vector>

#include "engine/testing/test_driver.h"

namespace tailrace {

/// Reads `log`, which may grow between steps and must outlive it.
std::unique_ptr<Source> MakeMemorySource(const TestDriver::Log& log);
std::unique_ptr<DirectSink> MakeMemorySink(size_t sink, std::vector<TestDriver::Output>& output);

}  // namespace tailrace
