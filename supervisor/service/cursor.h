/* supervisor/service/cursor.h: results retained for paging, and the cursors that point into
 * them. A cursor carries its own position, owner and expiry under a MAC whose key lasts as long as
 * this process, so mgd keeps nothing per cursor and the same cursor always gives the same page. */
#pragma once
#include "supervisor/service/spool.h"

struct retained {
	struct mg_id id, owner;
	struct spool *spool;
	struct mg_buffer columns; /* a typed result's, as JSON */
	json_t *page; /* the members of "page" that are the same on every page */
	uint64_t total_rows, schema_changes;
	int64_t expires_at_ms;
	struct event expiry;
	bool kept;
	RB_ENTRY(retained) by_id;
};

struct position {
	uint64_t byte, row;
};

struct cursor {
	struct mg_id result, owner;
	struct position at;
	int64_t expires_at_ms;
	unsigned char mac[32];
};

struct cursor_text {
	char text[2 * sizeof(struct cursor) + 1];
};

bool cursors_open(struct server *, struct mg_error *);
/* Drops a tenant's results, or with NULL everyone's. */
void cursors_drop(struct server *, const struct tenant *);
int cursors_count(struct server *);

/* Keeps the result, which is from malloc(), until it expires. */
bool retained_keep(struct retained *, struct mg_error *);
void retained_free(struct retained *);

struct cursor_text cursor_make(const struct retained *, struct position);
/* Lends the result that the text points into. The tenant may be NULL for any. */
struct retained *cursor_follow(struct server *, const char *text, const struct principal *,
    const struct tenant *, struct position *, struct mg_error *);
