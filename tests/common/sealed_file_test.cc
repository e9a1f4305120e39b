#include "common/ports/sealed_file.h"

#include <catch2/catch_test_macros.hpp>

#include "engine/testing/memory_storage.h"
#include "support/must.h"

namespace tailrace::test {
namespace {

constexpr FileFormat kFormat{"sample", 1};

TEST_CASE("The stored form of a sealed file") {
  MemoryStorage storage;
  Must(CreateSealed(storage, "/base", "a", kFormat, "body"));
  // The checksum is what `printf 'tailrace sample 1 body' | xxhsum -H3` prints.
  CHECK(storage.files["/base/a"] == "tailrace sample 1 727af2a54d9efabd\nbody");
}

TEST_CASE("Any flipped bit or cut is reported with the file's name") {
  MemoryStorage storage;
  const FileRef ref = Must(CreateSealed(storage, "/base", "a", kFormat, "two\nlines"));
  const std::string whole = storage.files["/base/a"];
  for (size_t bit = 0; bit < 9 * whole.size(); ++bit) {
    std::string& damaged = storage.files["/base/a"] = whole;
    if (bit % 9 == 8) {
      damaged.resize(bit / 9);
    } else {
      damaged[bit / 9] = static_cast<char>(damaged[bit / 9] ^ (1 << (bit % 9)));
    }
    const auto read = ReadSealed(storage, "/base", ref, kFormat);
    REQUIRE(FailedWith(read, ErrorKind::kCorrupt));
    REQUIRE(read.error().message.starts_with("/base/a is damaged"));
  }
}

TEST_CASE("A file from a newer release is refused, and an older one read") {
  MemoryStorage storage;
  const FileRef ref = Must(CreateSealed(storage, "/base", "a", {"sample", 2}, "body"));
  CHECK(FailedWith(ReadSealed(storage, "/base", ref, kFormat), ErrorKind::kInvalid));
  CHECK(Must(ReadSealed(storage, "/base", ref, {"sample", 3})) == "body");
}

TEST_CASE("A rewritten file stands in for its original, and for no other") {
  MemoryStorage storage;
  FileRef ref = Must(CreateSealed(storage, "/base", "a", kFormat, "body"));
  Must(ReplaceSealed(storage, "/base", ref, kFormat, "less"));
  CHECK(Must(ReadSealed(storage, "/base", ref, kFormat)) == "less");
  ref.checksum = "0123456789abcdef";
  CHECK(FailedWith(ReadSealed(storage, "/base", ref, kFormat), ErrorKind::kCorrupt));
  storage.files["/base/a"].back() = 'x';
  CHECK(FailedWith(CheckSealed(storage, "/base/a"), ErrorKind::kCorrupt));
}

TEST_CASE("A lost reply is told from another writer's file") {
  MemoryStorage storage;
  int requests = 0;
  storage.intercept = [&] {
    return requests++ == 0 ? MemoryStorage::Fault::kLoseReply : MemoryStorage::Fault::kNone;
  };
  CHECK(CreateSealed(storage, "/base", "a", kFormat, "ours"));
  CHECK(FailedWith(CreateSealed(storage, "/base", "a", kFormat, "theirs"),
                   ErrorKind::kAlreadyExists));
}

}  // namespace
}  // namespace tailrace::test
