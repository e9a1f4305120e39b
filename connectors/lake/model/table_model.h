#pragma once

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/ports/owner_check.h"
#include "common/ports/storage.h"
#include "connectors/lake/model/columns.h"
#include "connectors/lake/model/deleted_rows.h"
#include "connectors/lake/model/table_options.h"
#include "connectors/lake/model/transforms.h"
#include "connectors/lake/model/values.h"

// The neutral model of a table. Each format has one reader and one writer of it.

namespace tailrace::lake {

using Properties = std::map<std::string, std::string>;

/// Set on a table whose data files Tailrace names. Its value is the version of our conventions.
constexpr const char* kOwnTableProperty = "tailrace.table";
/// The property in which a target records how far it is synced. Its name and form are Apache
/// XTable's.
constexpr const char* kSyncProperty = "XTABLE_METADATA";

// A sink records how far it is in properties that start with these. They change with every commit,
// and their names are a stored format.

/// Followed by `PIPELINE.SINK`. Each shard after the first adds a dot and its number.
constexpr std::string_view kMarkerPrefix = "tailrace.marker.";
/// The latest instant that added rows. With `.PIPELINE.SINK`, the last one of that sink.
constexpr const char* kDeliveryProperty = "tailrace.delivery";
/// The same for compactions. They advance no marker, so this shows whether one was committed.
constexpr const char* kCompactionProperty = "tailrace.compaction";
/// Followed by `PIPELINE.SINK`: how many rows that sink has appended, less those rolled back.
constexpr std::string_view kRowCountPrefix = "tailrace.rows.";
/// In a keyed table: a number that follows from its files and from the sink that left them so. It
/// shows whether anyone else has changed them since.
constexpr const char* kDigestProperty = "tailrace.digest";

/// The field ids that Iceberg reserves for a row's id, and for the version that last changed it.
constexpr std::array kLineageIds = {2'147'483'540, 2'147'483'539};

constexpr std::array kHudiColumns = {"_hoodie_commit_time", "_hoodie_commit_seqno",
                                     "_hoodie_record_key", "_hoodie_partition_path",
                                     "_hoodie_file_name"};

struct TableLayout {
  Columns columns;
  /// The columns that have one value in each file.
  std::vector<std::string> partition_by;
  /// Whether a file's field ids, where it has them, decide which column is which.
  bool by_id = false;
  /// The highest field id that was ever assigned. Ids of dropped columns are never reused.
  int last_id = 0;
  /// The functions of columns that have one value in each file.
  std::vector<PartitionTransform> transforms;
  /// If the table tracks rows: the two hidden columns in which a row that moves to another file
  /// keeps its RowLineage.
  Columns lineage_columns;

  const Column& ColumnNamed(std::string_view name) const { return *FindByName(columns, name); }
  bool operator==(const TableLayout&) const = default;
};

/// A file's partition values by the name of a column or a transform, as TextOf writes them. An
/// absent one is unknown, and nullopt is null.
using PartitionValues = std::map<std::string, std::optional<std::string>>;

/// What the rows of a file have unless the file says otherwise. Ids count up from the first row.
struct RowLineage {
  int64_t first_row_id = 0;
  int64_t version = 0;
};

struct DataFile {
  /// Absolute.
  std::string path;
  PartitionValues partition;
  int64_t bytes = 0;
  /// These two come from the file's footer, and only writers get them. Statistics are by column id.
  int64_t rows = 0;
  std::map<int, ColumnStats> stats;
  /// Only readers give it.
  std::optional<RowLineage> lineage;
  DeletedRows deleted;
  /// How many logs of deletes a Hudi table has for it.
  int hudi_logs = 0;
};

/// Deletion vectors and delete files, of which a reader's TableCommit gives no details.
enum class UnreadDeletes : uint8_t {
  kNone,
  /// The table has some, from other commits.
  kEarlier,
  /// The commit writes or drops some.
  kOwn,
};

struct TableCommit {
  /// Delta's version, Iceberg's snapshot id or Hudi's instant. A writer ignores it and the time.
  std::string id;
  Micros time = 0;
  std::vector<DataFile> added;
  std::vector<std::string> removed;
  /// Prefixes of the removed files' paths. Hudi's commits name file groups, not files.
  std::vector<std::string> removed_prefixes;
  /// The live files that lose more rows, each with all its deleted rows.
  std::map<std::string, DeletedRows> masked;
  /// True for a compaction: the added files hold exactly the rows of the removed ones.
  bool is_rewrite = false;
  /// Stored in the same atomic step as the files. An empty value removes a property.
  Properties properties;
  /// The columns of added files that lack field ids, by their names in the files. Each has the id
  /// of the table's column that it stores, or 0.
  std::vector<Columns> file_schemas;
  /// Whether an added file has a column of Parquet's type for nothing but nulls.
  bool has_null_type = false;
  /// Whether the writer is given another commit at once, which may tell readers of both.
  bool is_followed = false;
  UnreadDeletes unread_deletes = UnreadDeletes::kNone;

  bool ChangesFiles() const { return !added.empty() || !removed.empty() || !masked.empty(); }
  /// Whether it gives any file deleted rows.
  bool HasDeletedRows() const;
};

/// What a table's own properties, tags and savepoints keep, whatever Tailrace's `retention` is.
struct KeptHistory {
  /// Files that were replaced at this time or later must stay.
  Micros since = kNever;
  /// So must these.
  std::set<std::string> files;
};

struct TableState {
  /// Empty while there is no table in this format.
  std::optional<TableLayout> layout;
  /// Tells it from an earlier table at its path. Empty where the commits' ids do that.
  std::string table_id;
  std::string last_commit;
  Micros last_commit_time = 0;
  /// Commits that have begun, and have not ended.
  std::vector<Micros> pending;
  Properties properties;
  /// The live files, by path.
  std::map<std::string, DataFile> files;

  void ApplyFiles(const TableCommit& commit);
  bool HasDeletedRows() const;
  /// Empty if the table has no such property.
  std::string Property(const std::string& name) const;
};

class TableReader {
 public:
  virtual ~TableReader() = default;
  /// Reads what was committed since the last call.
  /// Errors: kInvalid names a feature that the model cannot express.
  virtual Status Refresh() = 0;
  /// As of the last Refresh.
  virtual const TableState& State() const = 0;
  /// The commits after `id` up to the last Refresh, oldest first.
  /// Errors: kNotFound says why the table's history cannot be replayed from there.
  virtual Result<std::vector<TableCommit>> CommitsAfter(const std::string& id) = 0;
  /// What has become of a commit that is no longer in TableState::pending. Empty if it was aborted.
  /// Errors: kNotFound if it has completed, and has left the table's history.
  virtual Result<std::optional<TableCommit>> CommitBegunAt(Micros /*time*/) { return std::nullopt; }
  /// As of the last Refresh. The result is valid until the next call.
  virtual Result<const KeptHistory*> Kept() = 0;
};

/// Builds on what its reader last saw. After any change or error, Refresh to learn the outcome.
///
/// Success does not prove that a commit counts. A writer that was held up for long may find its
/// version's name free again after clean-up, and so commit in the past. The caller must see the
/// commit's properties after a Refresh.
class TableWriter {
 public:
  virtual ~TableWriter() = default;
  /// Errors: kInvalid if the table that is there asks more of a writer than we do.
  virtual Status CheckWritable() const = 0;
  /// Creates an empty table. Errors: kAlreadyExists if another writer was first.
  virtual Status Create(const TableLayout& layout, const Properties& properties) = 0;
  /// Finishes what a crash left between a commit and its being visible to every reader.
  virtual Status Repair() { return {}; }
  /// The data files must be at their final paths. `layout` must have field ids, and becomes the
  /// table's. To change the partitioning, the commit must remove all live files, and may add them
  /// again. Hudi's partitioning cannot change.
  /// Errors: kAlreadyExists if another writer has committed since the last Refresh.
  virtual Status Commit(const TableLayout& layout, const TableCommit& commit) = 0;
  /// Keeps the metadata small, and deletes what of it has expired.
  virtual Status CleanUp(const OwnerCheck& check_owner) = 0;
};

struct TableContext {
  Storage& storage;
  std::string path;
  TableSettings settings;
  /// No other format shares the data files, so the writer deletes those that have expired.
  bool owns_files = false;
  /// If false, the reader leaves DataFile::deleted empty, and the writer must not be used.
  bool reads_deletes = true;
};

constexpr std::array kAllFormats = {TableFormat::kDelta, TableFormat::kIceberg, TableFormat::kHudi};
/// As a pipeline spells it.
std::string_view NameOf(TableFormat format);
/// Within the table's folder.
std::string_view MetadataFolderOf(TableFormat format);
void ApplyProperties(const Properties& changes, Properties& properties);
/// Those that start with `tailrace.`.
Properties OwnPropertiesIn(Properties properties);

/// Runs a reader's `load`, and again if it misses a file. Another writer's clean-up may delete one
/// between a listing and its reading. `load` must start afresh after an error.
Status LoadBesideCleanUp(const std::function<Status()>& load);

/// The error of a reader that meets what the model cannot express.
std::unexpected<Error> Unsupported(std::string_view location, std::string_view feature,
                                   std::string_view remedy = "Leave this table out");
/// The error of a writer that meets a feature which only other engines maintain.
std::unexpected<Error> Unwritable(std::string_view location, std::string_view feature);

}  // namespace tailrace::lake
