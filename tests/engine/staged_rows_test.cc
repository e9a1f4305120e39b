#include "engine/spec/staged_rows.h"

#include <random>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "common/base/scratch_folder.h"
#include "engine/flow/staged_output.h"
#include "support/must.h"

namespace tailrace::test {
namespace {

TEST_CASE("Staged rows of either version come back whole, wherever the pieces end") {
  const int version = GENERATE(1, 2);
  const size_t longest_piece = GENERATE(size_t{7}, 300 * kKiB);
  std::mt19937 random(1);
  const ScratchFolder folder;
  StagedOutput staged(version, 16 * kKiB, folder / "");
  ByteBuffer plain;
  std::vector<std::string> rows;
  TupleWriter row;
  for (int i = 0; i < 2000; ++i) {
    row.Reset(2);
    row.SetInt(0, static_cast<int64_t>(random()));
    row.SetText(1, std::string(i == 900 ? 400 * kKiB : random() % 300, 'x'));
    rows.emplace_back(row.View().Encoded());
    AppendStagedRow(row.View(), plain);
    Must(staged.Add(row.View()));
  }
  CHECK(staged.Size() == plain.Size());
  std::string frames;
  Must(Must(staged.Take()).Scan([&](std::string_view piece) {
    frames += piece;
    return Status();
  }));
  CHECK((version == 1 ? frames == plain.View() : frames.size() < plain.Size() / 4));

  StagedRowReader reader;
  std::vector<std::string> found;
  for (std::string_view rest = frames; !rest.empty();) {
    const std::string piece(rest.substr(0, 1 + (random() % longest_piece)));
    rest.remove_prefix(piece.size());
    Must(reader.Read(version, piece, [&](TupleView read) {
      found.emplace_back(read.Encoded());
      return Status();
    }));
  }
  CHECK(found == rows);
}

}  // namespace
}  // namespace tailrace::test
