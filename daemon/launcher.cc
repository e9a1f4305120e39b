// The program `tailrace`. It only loads the daemon, in a way that hides the daemon's libraries from
// handlers. A program's own libraries take the place of any later ones with the same symbols, so
// a handler that brought another Arrow or Protobuf, as pyarrow does, would crash.

#include <filesystem>
#include <iostream>

#include <dlfcn.h>

#include "main.h"

int main(int argc, char** argv) {
  std::error_code ignored;
  const std::filesystem::path library =
      std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path().parent_path() /
      "lib/libtailrace_daemon.so";
  void* loaded = dlopen(library.c_str(), RTLD_LAZY | RTLD_LOCAL);
  void* entry = loaded == nullptr ? nullptr : dlsym(loaded, "TailraceMain");
  if (entry != nullptr) return reinterpret_cast<decltype(&TailraceMain)>(entry)(argc, argv);
  std::cerr
      << "tailrace: " << dlerror()
      << ". Keep bin/tailrace in its installation and link to it, or install Tailrace again\n";
  return 1;
}
