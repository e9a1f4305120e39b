#include "common/base/outage.h"

#include <map>
#include <mutex>

#include "common/base/recent_problems.h"

namespace tailrace {
namespace {

struct OutageList {
  struct Entry {
    int waiting = 0;
    std::string warning;
  };

  std::mutex mutex;
  std::map<std::string, Entry> by_subject;
};

OutageList& TheOutages() {
  static OutageList list;
  return list;
}

}  // namespace

Outage::~Outage() {
  if (!has_begun_) return;
  auto& [mutex, by_subject] = TheOutages();
  const std::scoped_lock lock(mutex);
  const auto entry = by_subject.find(subject_);
  if (--entry->second.waiting == 0) by_subject.erase(entry);
}

void Outage::Warn(std::string_view message) {
  auto& [mutex, by_subject] = TheOutages();
  std::unique_lock lock(mutex);
  OutageList::Entry& entry = by_subject[subject_];
  entry.warning = message;
  if (!std::exchange(has_begun_, true)) ++entry.waiting;
  lock.unlock();
  log::WarnOfRetry(subject_, message);
}

std::vector<std::string> CurrentOutages() {
  auto& [mutex, by_subject] = TheOutages();
  const std::scoped_lock lock(mutex);
  std::vector<std::string> warnings;
  warnings.reserve(by_subject.size());
  for (const auto& entry : by_subject) warnings.push_back(entry.second.warning);
  return warnings;
}

}  // namespace tailrace
