#include "supervisor/service/credentials/auth.h"

#include <bsd/string.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "protocol/system/datadir.h"
#include "supervisor/base/log.h"
#include "supervisor/server.h"
#include "supervisor/service/credentials/password.h"
#include "supervisor/store/catalog/folder.h"

#define FILE_TOKEN_MIN 32
#define FILE_TOKEN_MAX 256

/* Whoever can open the Unix socket. */
static const struct principal local_admin = {
	.owner = { "local socket" }, .name = "local", .role = ROLE_ADMIN
};

static bool
create_token_file(struct mg_error *error)
{
	char text[TOKEN_TEXT_SIZE];

	grant_make_token(&(struct grant){ 0 }, text);
	if (!folder_write(".", MG_FILE_TOKEN, text, true, error))
		return false;
	log_event("token-created", "file=" MG_FILE_TOKEN);
	return true;
}

static struct credential *
find_file_token(struct server *server)
{
	static const struct mg_id all_tenants;
	struct credential *credential = NULL;

	while ((credential = credential_next(server, &all_tenants, credential)) != NULL)
		if (credential->grant.from_file)
			break;
	return credential;
}

/* The file is this token's only record, so removing the file is all that it takes to rotate it. */
static bool
load_token_file(struct server *server, struct mg_error *error)
{
	struct grant grant = { .principal = { .owner = { MG_FILE_TOKEN }, .role = ROLE_ADMIN },
		.name = MG_FILE_TOKEN,
		.from_file = true };
	int fd = open(MG_FILE_TOKEN, O_RDONLY | O_CLOEXEC);
	char text[FILE_TOKEN_MAX + sizeof "\r\n" + 1] = "";
	struct credential *previous = find_file_token(server), *credential;
	struct stat status;
	struct mg_id hash;
	size_t length;
	bool ok = fd != -1 && fstat(fd, &status) == 0 && read(fd, text, sizeof text - 1) != -1;

	if (!ok)
		mg_fail_errno(error, "could not read " MG_FILE_TOKEN);
	if (fd != -1)
		close(fd);
	if (!ok)
		return false;
	length = strcspn(text, " \t\r\n");
	if (length < FILE_TOKEN_MIN || length > FILE_TOKEN_MAX ||
	    text[length + strspn(text + length, " \t\r\n")] != '\0')
		return mg_fail(error, MG_QUERY_FAILED,
		    MG_FILE_TOKEN " must hold one token of %d to %d characters;"
				  " remove it to have a new one made",
		    FILE_TOKEN_MIN, FILE_TOKEN_MAX);
	if ((credential = credential_find(server, CREDENTIAL_TOKEN, text, length)) != NULL)
		return credential == previous ||
		    mg_fail(error, MG_QUERY_FAILED,
			MG_FILE_TOKEN " holds a token that was made for another use;"
				      " remove it to have a new one made");
	hash = mg_id_hash(text, length);
	/* An operator's own text spells no id. */
	if (strncmp(text, "mg_", strlen("mg_")) != 0 ||
	    !mg_id_parse(
		text + strlen("mg_"), 2 * sizeof hash.bytes, &grant.principal.credential) ||
	    mg_id_is_zero(&grant.principal.credential) ||
	    credential_find_id(server, &grant.principal.credential) != NULL)
		grant.principal.credential = mg_id_hash(&hash, sizeof hash);
	sodium_memzero(text, sizeof text);
	strlcpy(grant.hash, mg_id_format(&hash).text, sizeof grant.hash);
	grant.created_at_ms = status.st_mtime * 1000;
	if ((credential = credential_new(server, &grant)) == NULL)
		return mg_fail(error, MG_QUERY_FAILED, "out of memory");
	if (previous != NULL)
		credential_revoke(previous);
	credential_list(credential);
	return true;
}

bool
auth_read_token_file(struct server *server, struct mg_error *error)
{
	if (folder_exists(MG_FILE_TOKEN))
		return load_token_file(server, error);
	return server->embedded || (create_token_file(error) && load_token_file(server, error));
}

bool
auth_open(struct server *server, struct mg_error *error)
{
	if ((server->auth = calloc(1, sizeof *server->auth)) == NULL)
		return mg_fail(error, MG_QUERY_FAILED, "out of memory");
	if (passwords_open(server, error) && credentials_load(server, error) &&
	    auth_read_token_file(server, error))
		return true;
	auth_close(server);
	return false;
}

void
auth_close(struct server *server)
{
	if (server->auth == NULL)
		return;
	passwords_close(server);
	if (server->catalog != NULL)
		catalog_finish(server->catalog);
	credentials_free(server);
	free(server->auth);
	server->auth = NULL;
}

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
auth_is_token(const char *authorization)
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

/* The search compares hashes, so its timing tells nothing that helps to guess a token. */
static enum auth_verdict
check_bearer(struct server *server, const char *token, struct principal *out)
{
	const struct credential *credential =
	    credential_find(server, CREDENTIAL_TOKEN, token, trimmed_length(token));

	if (credential == NULL || grant_expired(&credential->grant))
		return AUTH_DENIED;
	*out = credential->grant.principal;
	return AUTH_GRANTED;
}

static enum auth_verdict
check_basic(struct server *server, const char *encoded, struct principal *out,
    void (*later)(void *, enum auth_verdict), void *arg)
{
	unsigned char pair[MG_NAME_SIZE + PASSWORD_MAX];
	enum auth_verdict verdict = AUTH_DENIED;
	size_t length;

	if (sodium_base642bin(pair, sizeof pair, encoded, trimmed_length(encoded), NULL, &length,
		NULL, sodium_base64_VARIANT_ORIGINAL) == 0)
		verdict = password_check(server, (const char *)pair, length, out, later, arg);
	sodium_memzero(pair, sizeof pair);
	return verdict;
}

enum auth_verdict
auth_check(struct server *server, const char *authorization, bool local, struct principal *out,
    void (*later)(void *, enum auth_verdict), void *arg)
{
	const char *rest;

	if (authorization == NULL) {
		if (local)
			*out = local_admin;
		return local ? AUTH_GRANTED : AUTH_DENIED;
	}
	if ((rest = after_scheme(authorization, "Bearer")) != NULL)
		return check_bearer(server, rest, out);
	if ((rest = after_scheme(authorization, "Basic")) != NULL)
		return check_basic(server, rest, out, later, arg);
	return AUTH_DENIED;
}

bool
auth_current(struct server *server, const struct principal *principal)
{
	const struct credential *credential;

	if (mg_id_is_zero(&principal->credential))
		return true;
	credential = credential_find_id(server, &principal->credential);
	return credential != NULL && !grant_expired(&credential->grant);
}

void
auth_revoke_tenant(struct server *server, const struct mg_id *tenant)
{
	struct credential *credential;

	while ((credential = credential_next(server, tenant, NULL)) != NULL)
		credential_revoke(credential);
}
