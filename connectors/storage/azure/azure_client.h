#pragma once

#include "connectors/storage/objects/object_client.h"

namespace tailrace {

/// For `abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/KEY`. It speaks the Blob API, which accounts
/// with and without a hierarchical namespace both have.
const ObjectClient& SharedAzureClient();

}  // namespace tailrace
