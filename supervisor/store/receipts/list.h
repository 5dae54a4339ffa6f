/* supervisor/store/receipts/list.h: listing outcomes a page at a time, newest first. */
#pragma once
#include "supervisor/store/receipts/receipts.h"

struct receipt_filter {
	struct mg_id tenant; /* zero for any */
	char tenant_name[MG_NAME_SIZE]; /* empty for any */
	struct mg_id key, query_id;
	bool by_key, by_query_id;
	bool for_move; /* bare outcomes too, and the pre-cancels that hold for all tenants */
	int64_t since_us;
	int64_t after, before; /* only the stamps between these two */
	size_t limit; /* at least 1 */
};

struct receipt_row {
	struct receipt_record record;
	int64_t stamp;
	bool undone; /* by a restore */
};

struct receipt_page {
	const struct receipt_filter *filter;
	struct receipt_row *rows;
	struct receipt_record *unsettled; /* the intents that have no outcome yet */
	size_t count, unsettled_count;
	int64_t next; /* the "before" of the next page; 0 on the last one */
	int64_t latest; /* the last stamp given out when the listing began */
	int64_t since_us; /* outcomes from before this may be gone; 0 if none is */
	int64_t forgotten_ms; /* ids dated up to this may have had an outcome that is gone */
};

/* Gets the page, which lasts only for the call, or else an error. */
typedef void receipts_listed_fn(void *arg, const struct receipt_page *, const struct mg_error *);

/* Returns false if too many listings are under way. Otherwise it calls back, perhaps before it
 * returns. */
bool receipts_list(
    struct receipts *, const struct receipt_filter *, receipts_listed_fn *, void *arg);
