#pragma once

#include <string>

#include "connectors/lake/parquet/footer.h"
#include "connectors/lake/table.h"

namespace tailrace::lake {

/// How another format shows the source's rows from the source's files: with which field ids, names
/// and partitions.
class Translation {
 public:
  /// What a translation is built on. The last two read the footers of all live files.
  enum class Basis : uint8_t {
    /// The target has seen the source's columns.
    kKnownColumns,
    /// It has not, but keeps its partitions and field ids.
    kNewColumns,
    /// The source's files alone decide, so all of the target's files must be listed anew.
    kFiles,
  };

  /// With `copies`, files that do not fit will be rewritten, so only their partition values are
  /// checked. Errors: kInvalid names what the target's format cannot show.
  static Result<Translation> For(Storage& storage, const TableState& source, const Table& target,
                                 bool copies, Basis basis);

  /// The source's columns with the target's partitioning. Every column has a field id, and is
  /// matched to files as the source matches it.
  const TableLayout& Layout() const { return layout_; }
  /// A partition column that files lack is optional in the layout. This undoes that.
  void RequireAs(const TableLayout& source);
  /// Describes a file that one known reader of the target fails on, though others read it
  /// correctly. Empty if there is none.
  const std::string& Warning() const { return warning_; }
  /// Fills in a source file's size, statistics and partition values, for the target's writer.
  /// Errors: kInvalid as for For, and kNotFound.
  Result<Footer> Describe(DataFile& file) const;

 private:
  /// The footer of one file for each distinct file schema, by its path.
  using Samples = std::map<std::string, Footer>;

  Translation(Storage& storage, TableFormat format, bool copies)
      : storage_(&storage), format_(format), copies_(copies) {}

  Status CheckColumns(const Table& target) const;
  Status KeepPartitions(const TableLayout& known, const Table& target);
  Result<Samples> SampleFooters(const TableState& source, bool may_drop_partitions);
  void RelaxPartitionColumns(const TableLayout& known, const Samples& samples);
  void ChooseIds(const TableLayout& known, const Samples& samples, bool prefers_files);
  /// Returns the names of the partition columns and transforms of which the file has no single
  /// value that the target can hold.
  Result<std::vector<std::string>> ResolvePartition(const Footer& footer, DataFile& file) const;

  Storage* storage_;
  TableFormat format_;
  bool copies_;
  bool is_own_table_ = false;
  TableLayout layout_;
  std::string warning_;
};

}  // namespace tailrace::lake
