#pragma once

#include "connectors/storage/objects/object_client.h"

namespace tailrace {

/// For `s3://BUCKET/KEY`. The `AWS_*` variables and the AWS profile configure it.
const ObjectClient& SharedS3Client();

}  // namespace tailrace
