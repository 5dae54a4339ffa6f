#include "supervisor/service/credentials/auth.h"

#include <bsd/string.h>
#include <stdlib.h>

#include "protocol/system/datadir.h"
#include "supervisor/base/log.h"
#include "supervisor/service/credentials/private.h"
#include "supervisor/store/catalog/folder.h"
#include "supervisor/store/catalog/token.h"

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
find_file_token(struct auth *auth)
{
	static const struct mg_id all_tenants;
	struct credential *credential = NULL;

	while ((credential = credential_next(auth, &all_tenants, credential)) != NULL)
		if (credential->grant.from_file)
			break;
	return credential;
}

/* The file is this token's only record, so removing the file is all that it takes to rotate it. */
static bool
load_token_file(struct auth *auth, struct mg_error *error)
{
	struct grant grant = { .principal = { .owner = { MG_FILE_TOKEN }, .role = ROLE_ADMIN },
		.name = MG_FILE_TOKEN,
		.from_file = true };
	struct credential *previous = find_file_token(auth), *credential;
	struct file_token token;

	if (!token_file_read(&token, error))
		return false;
	if ((credential = credential_find_key(auth, CREDENTIAL_TOKEN, token.hash)) != NULL)
		return credential == previous ||
		    mg_fail(error, MG_QUERY_FAILED,
			MG_FILE_TOKEN " holds a token that was made for another use;"
				      " remove it to have a new one made");
	/* A token that an operator made up has no id in it, so its id comes from its hash. */
	grant.principal.credential =
	    mg_id_is_zero(&token.id) || credential_find_id(auth, &token.id) != NULL
	    ? mg_id_hash(&token.hash, sizeof token.hash)
	    : token.id;
	strlcpy(grant.hash, mg_id_format(&token.hash).text, sizeof grant.hash);
	grant.created_at_ms = token.written_ms;
	if ((credential = credential_new(auth, &grant)) == NULL)
		return mg_fail(error, MG_QUERY_FAILED, "out of memory");
	if (previous != NULL)
		credential_revoke(previous);
	credential_list(credential);
	return true;
}

bool
auth_reload(struct auth *auth, struct mg_error *error)
{
	if (folder_exists(MG_FILE_TOKEN))
		return load_token_file(auth, error);
	return auth->uses.embedded || (create_token_file(error) && load_token_file(auth, error));
}

struct auth *
auth_load(const struct auth_uses *uses, struct mg_error *error)
{
	struct auth *auth = calloc(1, sizeof *auth);

	if (auth == NULL) {
		mg_fail(error, MG_QUERY_FAILED, "out of memory");
		return NULL;
	}
	auth->uses = *uses;
	crypto_generichash_keygen(auth->proof_key);
	if (credentials_load(auth, error) && auth_reload(auth, error))
		return auth;
	auth_free(auth);
	return NULL;
}

void
auth_free(struct auth *auth)
{
	if (auth == NULL)
		return;
	auth->closing = true;
	if (auth->thread != NULL)
		offload_free(auth->thread);
	catalog_finish(auth->uses.catalog);
	credentials_free(auth);
	free(auth);
}

/* The search compares hashes, so its timing tells nothing that helps to guess a token. */
enum auth_verdict
auth_check_token(struct auth *auth, const char *token, size_t length, struct principal *out)
{
	const struct credential *credential =
	    credential_find(auth, CREDENTIAL_TOKEN, token, length);

	if (credential == NULL || grant_expired(&credential->grant))
		return AUTH_DENIED;
	*out = credential->grant.principal;
	return AUTH_GRANTED;
}

bool
auth_is_current(struct auth *auth, const struct principal *principal)
{
	const struct credential *credential;

	if (mg_id_is_zero(&principal->credential))
		return true;
	credential = credential_find_id(auth, &principal->credential);
	return credential != NULL && !grant_expired(&credential->grant);
}

void
auth_revoke_tenant(struct auth *auth, const struct mg_id *tenant)
{
	struct credential *credential;

	while ((credential = credential_next(auth, tenant, NULL)) != NULL)
		credential_revoke(credential);
}
