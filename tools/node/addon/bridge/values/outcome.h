/* tools/node/addon/bridge/values/outcome.h: an Outcome of src/bridge/native.ts, and a Receipt of
 * src/values.ts.
 */
#pragma once
#include "tools/node/addon/bridge/values/js.h"

napi_value js_receipt(napi_env, const struct mgc_receipt *);
napi_value js_outcome(napi_env, const struct mgc_outcome *);
