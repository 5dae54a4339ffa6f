#include "protocol/api/id.h"

#include <sodium.h>

#include "shm/index.h"

struct mg_id
mg_id_random(void)
{
	struct mg_id id;

	randombytes_buf(id.bytes, sizeof id.bytes);
	return id;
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
