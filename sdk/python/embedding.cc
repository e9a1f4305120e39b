#include "embedding.h"

#include <filesystem>
#include <string>

#include <Python.h>
#include <dlfcn.h>

namespace {

std::string last_error;

std::filesystem::path FolderHolding(const void* symbol) {
  Dl_info found{};
  dladdr(symbol, &found);
  std::error_code ignored;
  return std::filesystem::canonical(found.dli_fname, ignored).parent_path();
}

// Nothing in the environment changes what a service imports.
PyStatus Initialize(const std::filesystem::path& home) {
  PyPreConfig early;
  PyPreConfig_InitIsolatedConfig(&early);
  early.utf8_mode = 1;
#ifdef __SANITIZE_ADDRESS__
  // The sanitizer cannot see into Python's own arenas.
  early.allocator = PYMEM_ALLOCATOR_MALLOC;
#endif
  PyStatus status = Py_PreInitialize(&early);
  if (PyStatus_Exception(status)) return status;

  PyConfig config;
  PyConfig_InitIsolatedConfig(&config);
  config.site_import = 0;
  config.write_bytecode = 0;
  config.buffered_stdio = 0;
  status = PyConfig_SetBytesString(&config, &config.home, home.c_str());
  if (!PyStatus_Exception(status)) {
    const std::filesystem::path program = home / "bin/python3.12";
    status = PyConfig_SetBytesString(&config, &config.executable, program.c_str());
  }
  if (!PyStatus_Exception(status)) status = Py_InitializeFromConfig(&config);
  PyConfig_Clear(&config);
  return status;
}

bool Start() {
  if (Py_IsInitialized()) return true;
  const std::filesystem::path home = FolderHolding(Py_GetCopyright()).parent_path();
  if (const PyStatus status = Initialize(home); PyStatus_Exception(status)) {
    last_error = "Tailrace's own Python in " + home.string() +
                 " does not start: " + (status.err_msg != nullptr ? status.err_msg : "it exits") +
                 ". Install Tailrace again";
    return false;
  }
  PyObject* packages = PyUnicode_DecodeFSDefault((FolderHolding(&last_error) / "python").c_str());
  PyList_Append(PySys_GetObject("path"), packages);
  Py_XDECREF(packages);
  PyEval_SaveThread();
  return true;
}

void TakeError() {
  PyObject* error = PyErr_GetRaisedException();
  PyObject* text = PyObject_Str(error);
  PyObject* bytes = text == nullptr ? nullptr : PyUnicode_AsEncodedString(text, "utf-8", "replace");
  last_error = bytes != nullptr ? PyBytes_AsString(bytes) : "Python failed";
  for (PyObject* object : {bytes, text, error}) Py_XDECREF(object);
  PyErr_Clear();
}

// Calls a function of tailrace._embedded that returns a number, which is 0 on failure.
template <class... Args>
void* CallHost(const char* function, const char* format, Args... args) {
  if (!Start()) return nullptr;
  const PyGILState_STATE lock = PyGILState_Ensure();
  PyObject* host = PyImport_ImportModule("tailrace._embedded");
  PyObject* result =
      host == nullptr ? nullptr : PyObject_CallMethod(host, function, format, args...);
  void* answer = result == nullptr ? nullptr : PyLong_AsVoidPtr(result);
  if (PyErr_Occurred() != nullptr) TakeError();
  for (PyObject* object : {result, host}) Py_XDECREF(object);
  PyGILState_Release(lock);
  return answer;
}

const TailraceHandlerType* Load(const char* file, const char* name, const char* venv) {
  return static_cast<const TailraceHandlerType*>(CallHost("load", "yyy", file, name, venv));
}

bool CreateVenv(const char* folder) { return CallHost("create_venv", "(y)", folder) != nullptr; }

const char* LastError() { return last_error.c_str(); }

}  // namespace

extern "C" [[gnu::visibility("default")]] const TailracePython kTailracePython = {Load, CreateVenv,
                                                                                  LastError};
