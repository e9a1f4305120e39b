#include <algorithm>
#include <regex>

#include "config/parts.h"
#include "connectors/lake/model/table_model.h"

namespace tailrace {

Result<lake::GlueOptions> ParseGlue(const Node& node) {
  const Section section = TRY(node.AsSection({"region", "catalog_id", "uri"}));
  const Node region = TRY(section.Require("region"));
  lake::GlueOptions options{TRY(region.Text())};
  static const std::regex kRegion("[a-z0-9-]{1,63}");
  if (!std::regex_match(options.region, kRegion))
    return region.Wrong("'{}' is no region. Write one such as eu-west-1", options.region);
  options.uri = fmt::format("https://glue.{}.amazonaws.com{}", options.region,
                            options.region.starts_with("cn-") ? ".cn" : "");
  if (const Node* uri = section.Find("uri")) options.uri = TRY(ParseUrl(*uri));
  TRY(section.Optional("catalog_id", &Node::Text, options.catalog_id));
  return options;
}

Result<std::vector<lake::GlueEntry>> ParseGlueNames(const Section& table,
                                                    const PipelineConfig& config,
                                                    lake::TableFormat own,
                                                    const std::vector<lake::TableFormat>& targets) {
  std::vector<lake::GlueEntry> entries;
  const Node* node = table.Find("glue_names");
  if (node == nullptr) return entries;
  const Section names = TRY(node->AsSection({"delta", "hudi"}));
  if (!config.glue) return node->Wrong("these names need Glue. Add `glue: {{region: REGION}}`");
  for (const lake::TableFormat format : {lake::TableFormat::kDelta, lake::TableFormat::kHudi}) {
    const Node* named = names.Find(lake::NameOf(format));
    if (named == nullptr) continue;
    if (format != own && !std::ranges::contains(targets, format))
      return named->Wrong("the table has no such view. Add {} to `targets`", lake::NameOf(format));
    const std::string name = TRY(named->Text());
    const size_t dot = name.find('.');
    if (std::ranges::count(name, '.') != 1 || dot == 0 || name.ends_with('.'))
      return named->Wrong("'{}' is no name in Glue. Write DATABASE.TABLE", name);
    // Glue stores names in lower case.
    lake::GlueEntry entry{*config.glue, format, lake::FoldCase(name.substr(0, dot)),
                          lake::FoldCase(name.substr(dot + 1))};
    const auto is_same = [&](const lake::GlueEntry& other) {
      return other.database == entry.database && other.table == entry.table;
    };
    const auto has_same = [&](const SyncConfig& sync) {
      return std::ranges::any_of(sync.table.settings.glue_entries, is_same);
    };
    if (std::ranges::any_of(entries, is_same) || std::ranges::any_of(config.syncs, has_same))
      return named->Wrong("'{}' is given twice. Give each view a name of its own", name);
    entries.push_back(std::move(entry));
  }
  return entries;
}

}  // namespace tailrace
