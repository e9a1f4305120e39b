#include "engine/handler/handler_table.h"

#include <cstddef>

#include <catch2/catch_test_macros.hpp>

#include "engine/handler/handler_host.h"
#include "support/must.h"

namespace tailrace::test {
namespace {

struct Calls {
  const TailraceHandlerType* table_from_host = nullptr;
  int runs = 0;
};

Calls& TheCalls() {
  static Calls calls;
  return calls;
}

TailraceHandlerType WholeTable() {
  return {.size = sizeof(TailraceHandlerType),
          .abi_version = TAILRACE_ABI_VERSION,
          .name = "counted",
          .create = [](const TailraceHost* host, TailraceSession* session) -> void* {
            TheCalls() = {host->handler_type(session)};
            return &TheCalls();
          },
          .on_row = [](void*, const TailraceRow*) { return 0; },
          .on_timer = [](void*, const TailraceTimer*) { return 0; },
          .destroy = [](void*) { return 0; },
          .begin_run = [](void*) { ++TheCalls().runs; }};
}

int RunsSeenThrough(const TailraceHandlerType& table) {
  const OperatorSpec spec{.name = "op", .inputs = {{.name = "rows"}}};
  const std::unique_ptr<HandlerHost> host = Must(HandlerHost::Create(table, {}, spec, {}));
  const HandlerHost::Run run(*host);
  CHECK(TheCalls().table_from_host == &table);
  return TheCalls().runs;
}

TEST_CASE("The host calls nothing that lies past the size of a handler's table") {
  TailraceHandlerType table = WholeTable();
  CHECK(RunsSeenThrough(table) == 1);
  table.size = offsetof(TailraceHandlerType, begin_run);
  CHECK(RunsSeenThrough(table) == 0);
  table.size += 4;
  CHECK(RunsSeenThrough(table) == 0);
}

TEST_CASE("A table with entries of a later SDK loads") {
  struct {
    TailraceHandlerType known = WholeTable();
    void* later = nullptr;
  } longer;
  longer.known.size = sizeof(longer);
  CHECK(RunsSeenThrough(longer.known) == 1);
}

TEST_CASE("A table that ends before a required entry, or has a newer version, is refused") {
  TailraceHandlerType table = WholeTable();
  table.size = offsetof(TailraceHandlerType, destroy);
  CHECK(FailedWith(ReadHandlerTable(table), ErrorKind::kInvalid));
  table = WholeTable();
  ++table.abi_version;
  CHECK(FailedWith(ReadHandlerTable(table), ErrorKind::kInvalid));
}

}  // namespace
}  // namespace tailrace::test
