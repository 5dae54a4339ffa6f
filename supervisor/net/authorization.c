#include "supervisor/net/authorization.h"

#include <sodium.h>
#include <strings.h>

#include "supervisor/service/admin.h"

/* What follows the scheme and its spaces, or NULL if the header has another scheme. */
static const char *
after_scheme(const char *header, const char *scheme)
{
	size_t length = strlen(scheme);

	if (strncasecmp(header, scheme, length) != 0 || header[length] != ' ')
		return NULL;
	return header + length + strspn(header + length, " ");
}

bool
authorization_has_token(const char *authorization)
{
	return authorization != NULL && after_scheme(authorization, "Bearer") != NULL;
}

static size_t
trimmed_length(const char *text)
{
	size_t length = strlen(text);

	while (length > 0 && (text[length - 1] == ' ' || text[length - 1] == '\t'))
		length--;
	return length;
}

static enum auth_verdict
check_basic(struct auth *auth, const char *encoded, struct principal *out,
    void (*later)(void *, enum auth_verdict), void *arg)
{
	unsigned char pair[MG_NAME_SIZE + PASSWORD_MAX];
	enum auth_verdict verdict = AUTH_DENIED;
	size_t length;

	if (sodium_base642bin(pair, sizeof pair, encoded, trimmed_length(encoded), NULL, &length,
		NULL, sodium_base64_VARIANT_ORIGINAL) == 0)
		verdict = auth_check_password(auth, (const char *)pair, length, out, later, arg);
	sodium_memzero(pair, sizeof pair);
	return verdict;
}

enum auth_verdict
authorization_verify(struct auth *auth, const char *authorization, bool local,
    struct principal *out, void (*later)(void *, enum auth_verdict), void *arg)
{
	const char *rest;

	if (authorization == NULL) {
		if (local)
			*out = local_admin;
		return local ? AUTH_GRANTED : AUTH_DENIED;
	}
	if ((rest = after_scheme(authorization, "Bearer")) != NULL)
		return auth_check_token(auth, rest, trimmed_length(rest), out);
	if ((rest = after_scheme(authorization, "Basic")) != NULL)
		return check_basic(auth, rest, out, later, arg);
	return AUTH_DENIED;
}
