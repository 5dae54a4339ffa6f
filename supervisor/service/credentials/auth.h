/* supervisor/service/credentials/auth.h: who is calling, and what they may do. */
#pragma once
#include "protocol/api/error.h"
#include "protocol/api/id.h"
#include "shm/index.h"

struct server;

enum role {
	ROLE_READ,
	ROLE_WRITE,
	ROLE_ADMIN
};

/* A plain value: queries and sessions keep copies. */
struct principal {
	struct mg_id owner; /* of queries, sessions and cursors; the same after a restart */
	struct mg_id credential; /* what revoking ends; zero for a caller on the Unix socket */
	struct mg_id tenant; /* zero for all tenants */
	char name[MG_NAME_SIZE]; /* for logs and mgctl */
	enum role role;
	int64_t max_timeout_ms, max_output_rows; /* 0 for no budget of its own */
};

static inline bool
principal_reaches(const struct principal *caller, const struct mg_id *tenant)
{
	return mg_id_is_zero(&caller->tenant) || mg_id_equal(&caller->tenant, tenant);
}

static inline bool
principal_runs_server(const struct principal *caller)
{
	return caller->role == ROLE_ADMIN && mg_id_is_zero(&caller->tenant);
}

/* Whether the caller may see and cancel a query of this owner on this tenant. */
static inline bool
principal_oversees(
    const struct principal *caller, const struct mg_id *owner, const struct mg_id *tenant)
{
	return mg_id_equal(&caller->owner, owner) ||
	    (caller->role == ROLE_ADMIN && principal_reaches(caller, tenant));
}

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
