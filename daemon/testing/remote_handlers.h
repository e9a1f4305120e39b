#pragma once

#include <functional>
#include <memory>

#include "engine/graph/graph.h"

namespace tailrace {

/// Loads Python handlers into the process at the other end of a socket, and calls them there. This
/// is the driver's end of sdk/python/wire.h. One thread at a time may use it and its handlers.
class RemoteHandlers {
 public:
  /// `announce` tells that process to read the socket.
  RemoteHandlers(int socket, std::function<void()> announce);
  ~RemoteHandlers();

  /// Any other handler is loaded into this process. The result lasts as long as this object.
  Result<const TailraceHandlerType*> Load(const OperatorSpec& op);

 private:
  struct Type;
  struct Instance;

  int socket_;
  std::function<void()> announce_;
  std::vector<std::unique_ptr<Type>> types_;
};

}  // namespace tailrace
