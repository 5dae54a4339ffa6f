/* supervisor/service/cursor.h: results retained for paging, and the cursors that point into
 * them. A cursor carries its own position, owner and expiry under a MAC whose key lasts as long as
 * this process, so mgd keeps nothing per cursor and the same cursor always gives the same page. */
#pragma once
#include "supervisor/service/spool.h"

#define CURSOR_TEXT_SIZE 177

/* All of it is lent. */
struct page {
	struct spool *spool;
	uint64_t offset, size; /* of its rows, in the spool */
	uint64_t first_row, rows, total_rows;
	const char *columns; /* a typed result's, as JSON; otherwise empty */
	const char *next; /* the cursor of the next page, or NULL */
	int64_t expires_at_ms;
	json_t *notes; /* what the front end gave with the first page */
};

typedef bool page_fn(void *arg, const struct page *, struct mg_error *);

struct cursors *cursors_new(void);
/* Drops a tenant's results, or with NULL everyone's. */
void cursors_drop(struct cursors *, const struct tenant *);
int cursors_count(const struct cursors *);

/* Shows the first page of a query's result, and keeps the result if it has more. */
bool cursors_first(struct cursors *, const struct query_spec *, struct query_result *,
    json_t *notes, page_fn *, void *arg, struct mg_error *);
/* Shows the page that the caller's own cursor points to. The tenant may be NULL for any. */
bool cursors_next(struct cursors *, const char *cursor, const struct principal *,
    const struct tenant *, page_fn *, void *arg, struct mg_error *);
