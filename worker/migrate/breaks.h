/* worker/migrate/breaks.h: parts of the schema that a migration has broken.
 * SQLite lets a statement take away what a view, a trigger or a foreign key refers to, and
 * complains only at their next use. So each is planned before and after; nothing is written. */
#pragma once
#include "worker/migrate/orphans.h"

struct breaks {
	struct mg_buffer
	    working; /* 8-byte hashes of a use and a name; empty until they are noted */
	struct mg_buffer packed;
};

/* Notes what works now, unless that is done or the statement can break nothing. NULL can. */
bool breaks_note(struct worker *, struct breaks *, const char *sql, size_t length);
/* Fails, naming it, if something that was noted no longer works. */
bool breaks_check(struct worker *, const struct breaks *);

/* What a partial row keeps of both, or NULL: the orphans' keys, and if any uses were noted, those
 * and 4 bytes, which hold twice their number, plus one if the orphans were noted. */
const struct mg_buffer *breaks_pack(struct breaks *, const struct orphans *);
/* Takes its part out of keys that were read from such a row. */
void breaks_unpack(struct breaks *, struct orphans *);
void breaks_free(struct breaks *);
