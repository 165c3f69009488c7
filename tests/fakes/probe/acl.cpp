// The part of libascendcl that a probe may use. It has no way to set a device, on purpose.
#include <acl/acl.h>

#include "faults.h"

static bool initialised = false;

aclError aclInit(const char* config) {
  ENTER(config == nullptr && !initialised);
  initialised = true;
  return ACL_SUCCESS;
}

aclError aclrtGetDeviceCount(uint32_t* count) {
  ENTER(count != nullptr && (initialised || std::getenv("FAKE_FAULT")));
  if (std::getenv("FAKE_LINK_STUB")) return ACL_SUCCESS;
  *count = std::getenv("ASCEND_RT_VISIBLE_DEVICES") ? 1 : 4;
  return ACL_SUCCESS;
}

const char* aclrtGetSocName() {
  return Fault(__func__) ? nullptr : Setting("FAKE_SOC", "Ascend910B3");
}

const char* aclGetRecentErrMsg() { return "EL0003: the fake was told to fail"; }
