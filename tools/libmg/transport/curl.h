/* tools/libmg/transport/curl.h: libcurl, for a handle. */
#pragma once
#include "protocol/system/curl.h"
#include "tools/libmg/mg.h"

bool libcurl_load(struct mgc_outcome *);
