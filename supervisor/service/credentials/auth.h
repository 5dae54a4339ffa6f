/* supervisor/service/credentials/auth.h: checking a caller's credential. */
#pragma once
#include "protocol/api/error.h"
#include "supervisor/engine/principal.h"

#define PASSWORD_MAX 1024

struct auth;

struct auth_uses {
	struct event_base *base;
	struct catalog *catalog;
	bool embedded; /* then admin.token is not made if it is missing */
	/* A credential was revoked or has expired: end what was started with it. */
	void (*ended)(void *arg, const struct mg_id *credential);
	void *arg;
};

enum auth_verdict {
	AUTH_GRANTED,
	AUTH_DENIED,
	AUTH_BUSY, /* too many passwords are waiting to be hashed */
	AUTH_PENDING,
};

/* Loads the credentials from the catalog, and admin.token. */
struct auth *auth_load(const struct auth_uses *, struct mg_error *);
/* Takes the token that admin.token holds now, and ends the one that it held before. */
bool auth_reload(struct auth *, struct mg_error *);
/* First calls back every pending check, and every change to the catalog. NULL is ignored. */
void auth_free(struct auth *);

enum auth_verdict auth_check_token(
    struct auth *, const char *token, size_t length, struct principal *out);
/* The pair is "USER:PASSWORD", of at most MG_NAME_SIZE + PASSWORD_MAX bytes. After AUTH_PENDING,
 * later() is called once from the loop, and *out must last until then. */
enum auth_verdict auth_check_password(struct auth *, const char *pair, size_t length,
    struct principal *out, void (*later)(void *arg, enum auth_verdict), void *arg);
/* Whether the credential has been neither revoked nor outlived since it was checked. */
bool auth_is_current(struct auth *, const struct principal *);
/* Ends every credential of a tenant whose row, and so theirs, has left the catalog. */
void auth_revoke_tenant(struct auth *, const struct mg_id *tenant);
