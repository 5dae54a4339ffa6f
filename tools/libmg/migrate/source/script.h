/* tools/libmg/migrate/source/script.h: the text of one migration: its markers and statements.
 * The checksum covers the tokens of the statements that "up" runs. So a byte-order mark, line ends,
 * spacing, comments, markers, a down section and the last semicolon do not change it. */
#pragma once
#include "tools/libmg/migrate/source/set.h"

/* What stands before any marker is the up part: all of a down file, too. */
enum part {
	PART_UP,
	PART_DOWN,
};

/* Drops a byte-order mark and makes every line end a newline. Refuses what is not UTF-8 text. */
bool script_clean(struct mg_buffer *text, const char *name, struct mg_error *);
/* Cleans the text, and fills in the migration's statements and checksum from that part. */
bool script_parse(struct migration_set *, struct migration *, struct mg_buffer *text, enum part,
    const struct mgc_migrate_options *, struct mg_error *);
/* Fails with "NAME:LINE: MESSAGE". */
bool script_refuse(struct mg_error *, const char *name, int line, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
