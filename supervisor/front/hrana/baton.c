#include "supervisor/front/hrana/baton.h"

#include <sodium.h>

#define VARIANT sodium_base64_VARIANT_URLSAFE_NO_PADDING

struct sealed {
	struct baton baton;
	struct mg_id query_id, check;
};

_Static_assert(sodium_base64_ENCODED_LEN(sizeof(struct sealed), VARIANT) <= BATON_TEXT_SIZE,
    "the text has room");

static struct mg_id
check_of(struct sealed sealed, const struct mg_id *owner)
{
	sealed.check = *owner;
	return mg_id_hash(&sealed, sizeof sealed);
}

struct baton_text
baton_format(const struct baton *baton, const struct mg_id *owner, const struct mg_id *query_id)
{
	struct sealed sealed = { .baton = *baton, .query_id = *query_id };
	struct baton_text out;

	sealed.check = check_of(sealed, owner);
	sodium_bin2base64(out.text, sizeof out.text, (const void *)&sealed, sizeof sealed, VARIANT);
	return out;
}

bool
baton_parse(const char *text, const struct mg_id *owner, struct baton *out)
{
	struct sealed sealed;
	struct mg_id check;
	size_t length;

	if (sodium_base642bin((void *)&sealed, sizeof sealed, text, strlen(text), NULL, &length,
		NULL, VARIANT) != 0 ||
	    length != sizeof sealed)
		return false;
	check = check_of(sealed, owner);
	*out = sealed.baton;
	return mg_id_equal(&check, &sealed.check);
}
