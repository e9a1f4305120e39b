# Of Tailrace, it sees the public SDK and nothing else, as a user's handler does.
set(sql_sources
  sql/casts.cc sql/expression.cc sql/functions.cc sql/logic_functions.cc sql/nested_functions.cc
  sql/number_functions.cc sql/pattern_functions.cc sql/scope.cc sql/syntax.cc sql/text_functions.cc
  sql/time_functions.cc sql/tokens.cc sql/types.cc sql/value_text.cc)
add_library(tailrace_sql OBJECT ${sql_sources})
set_target_properties(tailrace_sql PROPERTIES POSITION_INDEPENDENT_CODE ON)
tailrace_group_by_folder(tailrace_sql ${sql_sources})
tailrace_include_root(tailrace_sql PUBLIC handlers)
# Unlike a user's handler it shares the daemon's C++ runtime, since RE2 frees what it allocates.
target_link_libraries(tailrace_sql PUBLIC $<COMPILE_ONLY:Tailrace::sdk>
  PRIVATE ICU::i18n ICU::uc OpenSSL::Crypto re2::re2 simdjson::simdjson)

set(sources
  aggregate_list.cc aggregates.cc dedupe.cc distinct_values.cc enrich.cc join.cc ranking.cc
  running_aggregates.cc sketches.cc sort_key.cc stateless.cc summaries.cc table_index.cc timeout.cc
  top.cc user_summary.cc window.cc)
add_library(tailrace_builtin MODULE ${sources})
tailrace_group_by_folder(tailrace_builtin ${sources})
target_link_libraries(tailrace_builtin PRIVATE tailrace_sql)
target_compile_definitions(tailrace_builtin PRIVATE XXH_INLINE_ALL)
