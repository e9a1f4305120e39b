#include "engine/handler/handler_library.h"

#include <filesystem>
#include <vector>

#include <dlfcn.h>

#include "common/suggest.h"

namespace tailrace {
namespace {

std::string Locate(const std::string& library) {
  if (library.contains('/')) return library;
  std::error_code error;
  const std::filesystem::path shipped =
      std::filesystem::read_symlink("/proc/self/exe", error).parent_path().parent_path() / "lib" /
      library;
  return std::filesystem::exists(shipped, error) ? shipped.string() : library;
}

}  // namespace

Result<const TailraceHandlerType*> LoadHandler(const std::string& library,
                                               const std::string& name) {
  void* loaded = dlopen(Locate(library).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (loaded == nullptr) {
    return Invalid(
        "the handler library does not load: {}. Set `handler.library` to the path of a shared "
        "library built for this machine with the Tailrace SDK",
        dlerror());
  }
  const auto handler_at = reinterpret_cast<TailraceHandlerAt>(dlsym(loaded, "tailrace_handler_at"));
  if (handler_at == nullptr) {
    return Invalid(
        "{} holds no handlers. Include <tailrace/tailrace.h>, add TAILRACE_HANDLER(\"{}\", "
        "YourClass), "
        "and build it again",
        library, name);
  }
  std::vector<std::string> names;
  while (const TailraceHandlerType* type = handler_at(names.size())) {
    if (type->abi_version > TAILRACE_ABI_VERSION) {
      return Invalid("{} was built with a newer SDK than this daemon has. Run a newer Tailrace",
                     library);
    }
    if (type->name == name) return type;
    names.emplace_back(type->name);
  }
  return Invalid("{} has no handler '{}'. {}", library, name, SuggestAmong(name, names));
}

}  // namespace tailrace
