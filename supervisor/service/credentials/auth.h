/* supervisor/service/credentials/auth.h: checking a caller's credential. */
#pragma once
#include "protocol/api/error.h"
#include "supervisor/engine/principal.h"
#include "supervisor/server.h"

struct server;

enum auth_verdict {
	AUTH_GRANTED,
	AUTH_DENIED,
	AUTH_BUSY, /* too many passwords are waiting to be hashed */
	AUTH_PENDING,
};

/* Loads the credentials from the open catalog, and sets server->auth. Makes admin.token if it is
 * missing and the server is not embedded. */
bool auth_open(struct server *, struct mg_error *);
/* Takes the token that admin.token holds now, making one as auth_open() does, and ends the one that
 * it held before. */
bool auth_read_token_file(struct server *, struct mg_error *);
/* Calls back every pending check, and every change to the catalog, first. */
void auth_close(struct server *);

/* Judges an Authorization header, which may be NULL. "local" is a caller on the Unix socket.
 * After AUTH_PENDING, later() is called once from the loop, and *out must last until then. */
enum auth_verdict auth_check(struct server *, const char *authorization, bool local,
    struct principal *out, void (*later)(void *arg, enum auth_verdict), void *arg);
/* Whether an Authorization header, which may be NULL, offers a token, valid or not. */
bool auth_is_token(const char *authorization);
/* Whether the credential has been neither revoked nor outlived since it was checked. */
bool auth_current(struct server *, const struct principal *);
/* Ends every credential of a tenant whose row, and so theirs, has left the catalog. */
void auth_revoke_tenant(struct server *, const struct mg_id *tenant);
