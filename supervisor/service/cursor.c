#include "supervisor/service/cursor.h"

#include "supervisor/server.h"
#include <sodium.h>
#include <stdlib.h>

/* Each holds a descriptor. A tenant's first few are always kept, whatever the others hold. */
#define MAX_RESULTS 2048
#define MAX_TENANT_RESULTS 512
#define ASSURED_RESULTS 4

struct cursors {
	unsigned char key[crypto_auth_KEYBYTES];
	RB_HEAD(retained_tree, retained) tree;
	int count;
};

_Static_assert(sizeof((struct cursor *)NULL)->mac == crypto_auth_BYTES, "the MAC fits");

static int
compare(const struct retained *a, const struct retained *b)
{
	return mg_id_compare(&a->id, &b->id);
}

RB_GENERATE_INTERNAL(retained_tree, retained, by_id, compare, __attribute__((unused)) static)

bool
cursors_open(struct server *server, struct mg_error *error)
{
	if ((server->cursors = calloc(1, sizeof *server->cursors)) == NULL)
		return mg_fail_errno(error, "could not set up paging");
	crypto_auth_keygen(server->cursors->key);
	return true;
}

int
cursors_count(struct server *server)
{
	return server->cursors->count;
}

void
retained_free(struct retained *retained)
{
	if (retained->kept) {
		struct tenant *tenant = retained->spool->tenant;

		event_del(&retained->expiry);
		RB_REMOVE(retained_tree, &server_of(tenant)->cursors->tree, retained);
		server_of(tenant)->cursors->count--;
		tenant->holds.cursors--;
	}
	spool_unref(retained->spool);
	mg_buffer_free(&retained->columns);
	json_decref(retained->page);
	free(retained);
}

EVENT_CALLBACK(on_expiry, arg)
{
	retained_free(arg);
}

bool
retained_keep(struct retained *retained, struct mg_error *error)
{
	struct tenant *tenant = retained->spool->tenant;
	struct cursors *cursors = server_of(tenant)->cursors;

	if (tenant->holds.cursors >= MAX_TENANT_RESULTS ||
	    (tenant->holds.cursors >= ASSURED_RESULTS && cursors->count >= MAX_RESULTS))
		return mg_fail(error, MG_SQL_PAGE_STORE_FULL,
		    "too many paged results are being kept; each goes after cursor_ttl");
	retained->id = mg_id_random();
	retained->kept = true;
	RB_INSERT(retained_tree, &cursors->tree, retained);
	cursors->count++;
	tenant->holds.cursors++;
	evtimer_assign(&retained->expiry, server_of(tenant)->base, on_expiry, retained);
	timer_after_ms(
	    &retained->expiry, tenant->settings.cursor_ttl + 100); /* after its cursors */
	return true;
}

void
cursors_drop(struct server *server, const struct tenant *tenant)
{
	struct retained *retained, *next;

	RB_FOREACH_SAFE(retained, retained_tree, &server->cursors->tree, next)
		if (tenant == NULL || retained->spool->tenant == tenant)
			retained_free(retained);
}

struct cursor_text
cursor_make(const struct retained *retained, struct position at)
{
	struct cursor cursor = { retained->id, retained->owner, at, retained->expires_at_ms,
		{ 0 } };
	const unsigned char *bytes = (const unsigned char *)&cursor;
	struct cursor_text out;

	crypto_auth(cursor.mac, bytes, offsetof(struct cursor, mac),
	    server_of(retained->spool->tenant)->cursors->key);
	sodium_bin2hex(out.text, sizeof out.text, bytes, sizeof cursor);
	return out;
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

struct retained *
cursor_follow(struct server *server, const char *text, const struct principal *caller,
    const struct tenant *tenant, struct position *at, struct mg_error *error)
{
	struct retained key, *retained;
	struct cursor cursor;
	bool own;

	if (!decode(server->cursors, text, &cursor)) {
		mg_fail(error, MG_INVALID_SQL_CURSOR,
		    "the cursor was altered, or is from before a restart; run the query again");
		return NULL;
	}
	own = mg_id_equal(&cursor.owner, &caller->owner);
	key.id = cursor.result;
	retained = RB_FIND(retained_tree, &server->cursors->tree, &key);
	*at = cursor.at;
	if (own && mg_unix_ms() >= cursor.expires_at_ms)
		mg_fail(error, MG_SQL_CURSOR_EXPIRED,
		    "the cursor is older than cursor_ttl; run the query again");
	else if (!own || retained == NULL || (tenant != NULL && retained->spool->tenant != tenant))
		mg_fail(error, MG_SQL_CURSOR_NOT_FOUND, "no such cursor");
	else if (retained->schema_changes != retained->spool->tenant->schema_changes)
		mg_fail(
		    error, MG_SQL_CURSOR_EXPIRED, "the schema has changed; run the query again");
	else
		return retained;
	return NULL;
}
