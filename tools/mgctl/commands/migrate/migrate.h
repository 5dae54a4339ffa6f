/* tools/mgctl/commands/migrate/migrate.h: what other commands use of "mgctl migrate". */
#pragma once
#include "tools/mgctl/frame/target.h"

#define OPTION_PLACEHOLDER \
	{ \
		"placeholder", OPTION_TEXT, "NAME=VALUE", "Replace ${NAME} in the migrations", \
		    .repeats = true \
	}

/* For a command that makes tenants and has OPTION_PLACEHOLDER: check the directory before making
 * any, and then bring one to the latest version. They say what went wrong, and nothing else. */
bool migrate_check(const struct call *, const char *directory);
bool migrate_tenant(
    const struct call *, struct target *, const char *directory, const char *tenant);
