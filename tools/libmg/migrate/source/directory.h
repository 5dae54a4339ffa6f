/* tools/libmg/migrate/source/directory.h: the migration directories of other tools, as they are.
 * Invariant: a file that looks like a migration is either in the set or refused by name. */
#pragma once
#include "tools/libmg/migrate/source/set.h"

#define FILE_PRISMA "migration.sql"
#define FILE_DIESEL "up.sql"
#define FILE_DOWN "down.sql"
#define SUFFIX_UP ".up.sql"
#define SUFFIX_DOWN ".down.sql"

/* Fills the set with names and versions, in order. */
bool directory_scan(struct migration_set *, const char *directory, struct mg_error *);
/* Reads one migration's statements, and the settings that lie beside its file. */
bool directory_read(struct migration_set *, struct migration *, const struct mgc_migrate_options *,
    struct mg_error *);
/* The same for a copy of its version and name, which is renamed if a file of its own undoes it. */
bool directory_read_down(struct migration_set *, struct migration *,
    const struct mgc_migrate_options *, struct mg_error *);

bool has_suffix(const char *name, const char *suffix);
