#include "protocol/api/id.h"

#include <sodium.h>

#include "shm/index.h"

/* A dated id is 6 bytes of time, the mark, and 6 random bytes. UUIDv7's version and variant, which
 * the mark includes, are not enough: one random id in 64 has them. */
#define DATE_SIZE 6
static const uint8_t mark[] = { 0x7d, 0x67, 0x8d, 0x67 };
/* 2025-01-01. An earlier date comes from a clock that was never set. */
#define FIRST_DATE_MS INT64_C(1735689600000)

struct mg_id
mg_id_random(void)
{
	struct mg_id id;

	randombytes_buf(id.bytes, sizeof id.bytes);
	return id;
}

struct mg_id
mg_id_dated(int64_t unix_ms)
{
	struct mg_id id = mg_id_random();

	for (int i = 0; i < DATE_SIZE; i++)
		id.bytes[i] = (uint8_t)((uint64_t)unix_ms >> 8 * (DATE_SIZE - 1 - i));
	memcpy(id.bytes + DATE_SIZE, mark, sizeof mark);
	return id;
}

int64_t
mg_id_date(const struct mg_id *id)
{
	int64_t unix_ms = 0;

	if (memcmp(id->bytes + DATE_SIZE, mark, sizeof mark) != 0)
		return 0;
	for (int i = 0; i < DATE_SIZE; i++)
		unix_ms = unix_ms << 8 | id->bytes[i];
	return unix_ms >= FIRST_DATE_MS ? unix_ms : 0;
}

bool
mg_id_parse(const char *text, size_t length, struct mg_id *out)
{
	return length == 2 * sizeof out->bytes &&
	    sodium_hex2bin(out->bytes, sizeof out->bytes, text, length, NULL, NULL, NULL) == 0;
}

struct mg_id_text
mg_id_format(const struct mg_id *id)
{
	struct mg_id_text out;

	sodium_bin2hex(out.text, sizeof out.text, id->bytes, sizeof id->bytes);
	return out;
}

struct mg_id
mg_id_hash(const void *data, size_t length)
{
	struct mg_id id;

	crypto_generichash(id.bytes, sizeof id.bytes, data, length, NULL, 0);
	return id;
}

bool
mg_tenant_name_valid(const char *name)
{
	size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_-");

	return length > 0 && length < MG_NAME_SIZE && name[length] == '\0' && name[0] != '_' &&
	    name[0] != '-';
}
