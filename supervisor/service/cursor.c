#include "supervisor/service/cursor.h"

#include <sodium.h>
#include <stdlib.h>
#include <unistd.h>

#include "supervisor/engine/budget/memory.h"

/* Each holds a descriptor. A tenant's first few are always kept, whatever the others hold. */
#define MAX_RESULTS 2048
#define MAX_TENANT_RESULTS 512
#define ASSURED_RESULTS 4
#define MAX_COLUMNS_TEXT (1 << 20)
#define NOTES_BYTES 32768 /* the most that a front end keeps with a result */

struct retained {
	struct cursors *cursors;
	struct mg_id id, owner;
	struct spool *spool;
	struct mg_buffer columns;
	json_t *notes;
	uint64_t total_rows, schema_changes;
	int64_t expires_at_ms;
	struct event expiry;
	bool kept;
	struct hold hold;
	RB_ENTRY(retained) by_id;
};

struct position {
	uint64_t byte, row;
};

struct cursor {
	struct mg_id result, owner;
	struct position at;
	int64_t expires_at_ms;
	unsigned char mac[crypto_auth_BYTES];
};

struct cursors {
	unsigned char key[crypto_auth_KEYBYTES];
	RB_HEAD(retained_tree, retained) tree;
	int count;
};

_Static_assert(2 * sizeof(struct cursor) + 1 == CURSOR_TEXT_SIZE, "a cursor fits in hex");

static int
compare(const struct retained *a, const struct retained *b)
{
	return mg_id_compare(&a->id, &b->id);
}

RB_GENERATE_INTERNAL(retained_tree, retained, by_id, compare, __attribute__((unused)) static)

struct cursors *
cursors_new(void)
{
	struct cursors *cursors = calloc(1, sizeof *cursors);

	if (cursors != NULL)
		crypto_auth_keygen(cursors->key);
	return cursors;
}

int
cursors_count(const struct cursors *cursors)
{
	return cursors->count;
}

static void
retained_free(struct retained *retained)
{
	if (retained->kept) {
		event_del(&retained->expiry);
		RB_REMOVE(retained_tree, &retained->cursors->tree, retained);
		retained->cursors->count--;
		retained->spool->tenant->holds.cursors--;
	}
	hold_close(&retained->hold);
	spool_unref(retained->spool);
	mg_buffer_free(&retained->columns);
	json_decref(retained->notes);
	free(retained);
}

EVENT_CALLBACK(on_expiry, arg)
{
	retained_free(arg);
}

static void
shrink(struct hold *hold, const struct mg_error *why)
{
	if (why != NULL)
		retained_free(CONTAINER_OF(hold, struct retained, hold));
}

/* A small result lies in memory, and a larger one on the disk. */
static bool
hold_memory(struct retained *retained, struct mg_error *error)
{
	const struct spool *spool = retained->spool;
	struct account *owner = account_of_owner(spool->tenant->account, &retained->owner);
	uint64_t bytes = NOTES_BYTES + retained->columns.capacity +
	    (spool->size <= MG_INLINE_MAX ? spool->size : 0);

	hold_open(&retained->hold, spool->tenant->engine, owner, shrink);
	account_unref(owner);
	if (hold_ask(&retained->hold, (int64_t)bytes, NULL, error) == HOLD_GRANTED)
		return true;
	error->code = MG_SQL_PAGE_STORE_FULL;
	return false;
}

static bool
retained_keep(struct retained *retained, struct mg_error *error)
{
	struct tenant *tenant = retained->spool->tenant;
	struct cursors *cursors = retained->cursors;

	if (tenant->holds.cursors >= MAX_TENANT_RESULTS ||
	    (tenant->holds.cursors >= ASSURED_RESULTS && cursors->count >= MAX_RESULTS))
		return mg_fail(error, MG_SQL_PAGE_STORE_FULL,
		    "too many paged results are being kept; each goes after cursor_ttl");
	if (!hold_memory(retained, error))
		return false;
	retained->id = mg_id_random();
	retained->kept = true;
	RB_INSERT(retained_tree, &cursors->tree, retained);
	cursors->count++;
	tenant->holds.cursors++;
	evtimer_assign(&retained->expiry, tenant->engine->base, on_expiry, retained);
	timer_after_ms(
	    &retained->expiry, tenant->settings.cursor_ttl + 100); /* after its cursors */
	return true;
}

void
cursors_drop(struct cursors *cursors, const struct tenant *tenant)
{
	struct retained *retained, *next;

	RB_FOREACH_SAFE(retained, retained_tree, &cursors->tree, next)
		if (tenant == NULL || retained->spool->tenant == tenant)
			retained_free(retained);
}

/* A chunk that lies wholly inside the spool. */
static bool
read_chunk(const struct spool *spool, uint64_t at, struct mg_chunk *chunk, struct mg_error *error)
{
	return (pread(spool->fd, chunk, sizeof *chunk, (off_t)at) == sizeof *chunk &&
		   at + sizeof *chunk + chunk->bytes <= spool->size) ||
	    mg_fail(error, MG_SERIALIZATION_FAILED, "the retained result could not be read");
}

/* Reads the spool's first chunk, and gives the position of the first page. */
static bool
read_columns(struct retained *retained, struct position *first, struct mg_error *error)
{
	struct mg_chunk chunk;
	char *text;

	if (!read_chunk(retained->spool, 0, &chunk, error))
		return false;
	*first = (struct position){ sizeof chunk + chunk.bytes, 0 };
	text = chunk.bytes <= MAX_COLUMNS_TEXT ? mg_buffer_reserve(&retained->columns, chunk.bytes)
					       : NULL;
	if (text == NULL ||
	    pread(retained->spool->fd, text, chunk.bytes, sizeof chunk) != chunk.bytes)
		return mg_fail(error, MG_RESULT_LIMIT_EXCEEDED, "the column names are over 1MiB");
	text[retained->columns.length = chunk.bytes] = '\0';
	return true;
}

static bool
show_page(const struct retained *retained, struct position at, page_fn *show, void *arg,
    struct mg_error *error)
{
	struct cursor next = { retained->id, retained->owner, at, retained->expires_at_ms, { 0 } };
	const unsigned char *bytes = (const unsigned char *)&next;
	char text[CURSOR_TEXT_SIZE];
	struct mg_chunk chunk;

	if (!read_chunk(retained->spool, at.byte, &chunk, error))
		return false;
	next.at = (struct position){ at.byte + sizeof chunk + chunk.bytes, at.row + chunk.rows };
	crypto_auth(next.mac, bytes, offsetof(struct cursor, mac), retained->cursors->key);
	sodium_bin2hex(text, sizeof text, bytes, sizeof next);
	return show(arg,
	    &(struct page){ .spool = retained->spool,
		.offset = at.byte + sizeof chunk,
		.size = chunk.bytes,
		.first_row = at.row,
		.rows = chunk.rows,
		.total_rows = retained->total_rows,
		.columns = retained->columns.data,
		.next = next.at.row < retained->total_rows ? text : NULL,
		.expires_at_ms = retained->expires_at_ms,
		.notes = retained->notes },
	    error);
}

bool
cursors_first(struct cursors *cursors, const struct query_spec *spec, struct query_result *result,
    json_t *notes, page_fn *show, void *arg, struct mg_error *error)
{
	struct retained *retained = malloc(sizeof *retained);
	struct position first = { 0 };
	struct mg_chunk page;
	bool ok;

	if (retained == NULL)
		return mg_fail(error, MG_SQL_PAGE_STORE_FULL, "the server is out of memory");
	*retained = (struct retained){ .cursors = cursors,
		.owner = spec->caller->owner,
		.spool = spool_new(spec->tenant, result, error),
		.notes = json_incref(notes),
		.total_rows = result->rows,
		.schema_changes = spec->tenant->schema_changes,
		.expires_at_ms = mg_unix_ms() + spec->tenant->settings.cursor_ttl };
	if (retained->spool == NULL)
		error->code = MG_SQL_PAGE_STORE_FULL;
	ok = retained->spool != NULL && read_columns(retained, &first, error) &&
	    read_chunk(retained->spool, first.byte, &page, error) &&
	    (page.rows >= retained->total_rows || retained_keep(retained, error)) &&
	    show_page(retained, first, show, arg, error);
	if (!ok || !retained->kept)
		retained_free(retained);
	return ok;
}

static bool
decode(const struct cursors *cursors, const char *text, struct cursor *cursor)
{
	unsigned char *bytes = (unsigned char *)cursor;
	size_t digits = 2 * sizeof *cursor;

	return strspn(text, "0123456789abcdef") == digits && text[digits] == '\0' &&
	    sodium_hex2bin(bytes, sizeof *cursor, text, digits, NULL, NULL, NULL) == 0 &&
	    crypto_auth_verify(cursor->mac, bytes, offsetof(struct cursor, mac), cursors->key) == 0;
}

bool
cursors_next(struct cursors *cursors, const char *text, const struct principal *caller,
    const struct tenant *tenant, page_fn *show, void *arg, struct mg_error *error)
{
	struct retained key, *retained;
	struct cursor cursor;
	bool own;

	if (!decode(cursors, text, &cursor))
		return mg_fail(error, MG_INVALID_SQL_CURSOR,
		    "the cursor was altered, or is from before a restart; run the query again");
	own = mg_id_equal(&cursor.owner, &caller->owner);
	key.id = cursor.result;
	retained = RB_FIND(retained_tree, &cursors->tree, &key);
	if (own && mg_unix_ms() >= cursor.expires_at_ms)
		mg_fail(error, MG_SQL_CURSOR_EXPIRED,
		    "the cursor is older than cursor_ttl; run the query again");
	else if (!own || retained == NULL || (tenant != NULL && retained->spool->tenant != tenant))
		mg_fail(error, MG_SQL_CURSOR_NOT_FOUND, "no such cursor");
	else if (retained->schema_changes != retained->spool->tenant->schema_changes)
		mg_fail(
		    error, MG_SQL_CURSOR_EXPIRED, "the schema has changed; run the query again");
	else
		return show_page(retained, cursor.at, show, arg, error);
	return false;
}
