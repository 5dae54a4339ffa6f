/* protocol/api/id.h: 128-bit ids (queries, sessions, tenants, owners, intents) and tenant names. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct mg_id {
	uint8_t bytes[16];
};

struct mg_id_text {
	char text[33];
};

struct mg_id mg_id_random(void);
/* A query id that shows when it was made: a UUIDv7 with a mark that tells it from a random id. */
struct mg_id mg_id_dated(int64_t unix_ms);
/* When a dated id was made, by its maker's clock. 0 for any other id. */
int64_t mg_id_date(const struct mg_id *);
/* Exactly 32 hex digits, in either case. */
bool mg_id_parse(const char *text, size_t length, struct mg_id *out);
/* Lower case. mg_id_format(&id).text lasts to the end of the statement that it stands in. */
struct mg_id_text mg_id_format(const struct mg_id *);
/* The first 128 bits of a BLAKE2b hash. */
struct mg_id mg_id_hash(const void *data, size_t length);

static inline int
mg_id_compare(const struct mg_id *a, const struct mg_id *b)
{
	return memcmp(a->bytes, b->bytes, sizeof a->bytes);
}

static inline bool
mg_id_equal(const struct mg_id *a, const struct mg_id *b)
{
	return mg_id_compare(a, b) == 0;
}

/* The zero id stands for "none", except as a query id. */
static inline bool
mg_id_is_zero(const struct mg_id *id)
{
	return mg_id_equal(id, &(struct mg_id){ { 0 } });
}

#define MG_TENANT_NAME_RULE "1 to 63 of a-z, 0-9, _ and -, starting with a letter or digit"
bool mg_tenant_name_valid(const char *);
