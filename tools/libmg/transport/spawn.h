/* tools/libmg/transport/spawn.h: starting a private mgd from inside someone else's program. */
#pragma once
#include "tools/libmg/mg.h"

/* Runs "mgd DATA --embedded" to its end. With a NULL program, it looks for one. */
bool spawn_daemon(const char *program, const char *data, struct mgc_outcome *);
