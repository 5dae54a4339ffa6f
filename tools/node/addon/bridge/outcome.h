/* tools/node/addon/bridge/outcome.h: an Outcome of src/bridge/native.ts, and a Receipt of
 * src/values.ts. */
#pragma once
#include "tools/node/addon/bridge/js.h"

napi_value js_receipt(napi_env, const struct mgc_receipt *);
napi_value js_outcome(napi_env, const struct mgc_outcome *);
