/* tools/libmg/migrate/source/placeholder.h: Flyway's ${name}, and goose's environment variables.
 * As in those tools, a value is SQL text: it goes in as it is, also inside a literal. */
#pragma once
#include "tools/libmg/migrate/source/set.h"

struct placeholders {
	const struct mgc_migrate_options *options;
	const char *file; /* for ${flyway:filename} */
	bool environment; /* goose: also $NAME and ${NAME:-default}, from the environment too */
};

/* Appends the text with its placeholders replaced. One without a value stays as it is; the first
 * such is returned, with its length. Otherwise the result is NULL. */
const char *placeholders_replace(const struct placeholders *, const char *text, size_t length,
    struct mg_buffer *out, size_t *unset_length);
