#include <cstdint>
#include <map>

#include "common/base/log.h"
#include "fuzz/targets.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer calls it by this name
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  namespace fuzz = tailrace::fuzz;
  static const auto kTarget = [] {
    tailrace::log::SetLevel(tailrace::log::Level::kError);
    const std::map<std::string_view, void (*)(std::string_view)> targets = {
        {"csv", fuzz::Csv},
        {"json", fuzz::JsonFile},
        {"times", fuzz::Times},
        {"avro", fuzz::Avro},
        {"learning", fuzz::Learning},
        {"protobuf", fuzz::Protobuf},
        {"expressions", fuzz::Expressions},
        {"tables", fuzz::Tables},
        {"checkpoint", fuzz::Checkpoint}};
    const char* name = std::getenv("TAILRACE_FUZZ_TARGET");
    return targets.at(name == nullptr ? "" : name);
  }();
  kTarget({reinterpret_cast<const char*>(data), size});
  return 0;
}
