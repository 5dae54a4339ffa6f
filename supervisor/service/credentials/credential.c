#include "supervisor/service/credentials/credential.h"

#include <bsd/string.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "protocol/text/rules.h"
#include "supervisor/base/timer.h"
#include "supervisor/service/credentials/private.h"

#define COLUMNS \
	"id, kind, name, owner, tenant, role, hash, created_at_ms, expires_at_ms, max_timeout_ms," \
	" max_output_rows, max_output_bytes, max_running, rules"
#define HOUR_MS INT64_C(3600000)
/* An expired token stays on the list this long, to explain a 401. */
#define EXPIRED_LISTED_MS (7 * (24 * HOUR_MS))

const char *const credential_kind_names[] = { "token", "user" };
const char *const credential_role_names[] = { "read", "write", "admin", "data", "monitor",
	"provision" };

static int
compare_keys(const struct credential *a, const struct credential *b)
{
	if (a->grant.kind != b->grant.kind)
		return a->grant.kind < b->grant.kind ? -1 : 1;
	return mg_id_compare(&a->key, &b->key);
}

static int
compare_ids(const struct credential *a, const struct credential *b)
{
	return mg_id_compare(&a->grant.principal.credential, &b->grant.principal.credential);
}

static int
compare_tenants(const struct credential *a, const struct credential *b)
{
	int order = mg_id_compare(&a->grant.principal.tenant, &b->grant.principal.tenant);

	return order != 0 ? order : compare_ids(a, b);
}

RB_GENERATE_INTERNAL(
    credential_keys, credential, by_key, compare_keys, __attribute__((unused)) static)
RB_GENERATE_INTERNAL(credential_ids, credential, by_id, compare_ids, __attribute__((unused)) static)
RB_GENERATE_INTERNAL(
    credential_tenants, credential, by_tenant, compare_tenants, __attribute__((unused)) static)
RB_GENERATE_INTERNAL(
    credential_ruled, credential, by_rules, compare_tenants, __attribute__((unused)) static)

bool
grant_role(const char *name, enum role *role)
{
	for (*role = ROLE_READ; *role < NROLES; (*role)++)
		if (name != NULL && strcmp(name, credential_role_names[*role]) == 0)
			return true;
	return false;
}

static bool
works_on_rows(enum role role)
{
	return role == ROLE_READ || role == ROLE_DATA || role == ROLE_WRITE;
}

bool
grant_rules_valid(const struct grant *grant)
{
	return grant->rules == NULL ||
	    (works_on_rows(grant->principal.role) && grant->rules[0] != '\0' &&
		mg_rules_valid(grant->rules));
}

bool
grant_managed_by(const struct grant *grant, const struct principal *caller)
{
	return caller->role == ROLE_ADMIN ||
	    (caller->role == ROLE_PROVISION && grant->kind == CREDENTIAL_TOKEN &&
		works_on_rows(grant->principal.role) && !principal_reaches_all(&grant->principal));
}

bool
grant_expired(const struct grant *grant)
{
	return grant->expires_at_ms != 0 && grant->expires_at_ms <= mg_unix_ms();
}

/* An owner's sessions, cursors and errors hold what it has read. So tokens that may read different
 * things are never one owner. */
static struct mg_id
owner_of_name(const struct grant *grant)
{
	enum role role = grant->principal.role;
	char text[3 * MG_NAME_SIZE + MG_RULES_MAX];
	const char *limits = grant->rules;

	if (role == ROLE_MONITOR || role == ROLE_PROVISION)
		limits = credential_role_names[role];
	snprintf(text, sizeof text, "token %s %s%s%s", mg_id_format(&grant->principal.tenant).text,
	    grant->name, limits != NULL ? "\n" : "", limits != NULL ? limits : "");
	return mg_id_hash(text, strlen(text));
}

void
grant_make_token(struct grant *grant, char text[TOKEN_TEXT_SIZE])
{
	struct principal *principal = &grant->principal;
	struct mg_id secret = mg_id_random(), hash;

	principal->owner = principal->credential = mg_id_random();
	if (grant->name[0] != '\0')
		principal->owner = owner_of_name(grant);
	snprintf(text, TOKEN_TEXT_SIZE, "mg_%s_%s", mg_id_format(&principal->credential).text,
	    mg_id_format(&secret).text);
	hash = mg_id_hash(text, strlen(text));
	strlcpy(grant->hash, mg_id_format(&hash).text, sizeof grant->hash);
}

bool
grant_insert(const struct grant *grant, sqlite3 *db, struct mg_error *error)
{
	const struct principal *principal = &grant->principal;
	struct mg_id_text tenant = mg_id_format(&principal->tenant);

	return catalog_exec(db, error,
	    "INSERT INTO credentials(" COLUMNS ")"
	    " VALUES(%Q, %Q, %Q, %Q, %Q, %Q, %Q, %lld, %lld, %lld, %lld, %lld, %lld, %Q)",
	    mg_id_format(&principal->credential).text, credential_kind_names[grant->kind],
	    grant->name, mg_id_format(&principal->owner).text,
	    mg_id_is_zero(&principal->tenant) ? NULL : tenant.text,
	    credential_role_names[principal->role], grant->hash, (long long)grant->created_at_ms,
	    (long long)grant->expires_at_ms, (long long)principal->max_timeout_ms,
	    (long long)principal->max_output_rows, (long long)principal->max_output_bytes,
	    (long long)principal->max_running, grant->rules);
}

bool
grant_delete(const struct mg_id *id, sqlite3 *db, struct mg_error *error)
{
	return catalog_exec(
	    db, error, "DELETE FROM credentials WHERE id = %Q", mg_id_format(id).text);
}

struct purge {
	struct change change;
	struct mg_id id;
};

static bool
delete_purged(struct change *change, sqlite3 *db)
{
	return grant_delete(&CONTAINER_OF(change, struct purge, change)->id, db, &change->error);
}

static void
free_purge(struct change *change)
{
	free(CONTAINER_OF(change, struct purge, change));
}

/* The token has long expired, so a failure does no harm: the next start tries again. */
static void
purge_token(struct credential *credential)
{
	struct purge *purge = malloc(sizeof *purge);

	if (purge == NULL)
		return;
	*purge = (struct purge){ { .apply = delete_purged, .done = free_purge },
		credential->grant.principal.credential };
	catalog_submit(credential->auth->uses.catalog, &purge->change);
	credential_revoke(credential);
}

/* Timers count on the monotonic clock and expiry on the wall clock, hence the hourly look. */
static void
wake_at(struct credential *credential, int64_t unix_ms)
{
	int64_t wait_ms = unix_ms - mg_unix_ms();

	timer_after_ms(credential->timer, MIN(wait_ms, HOUR_MS));
}

EVENT_CALLBACK(check_expiry, arg)
{
	struct credential *credential = arg;
	const struct grant *grant = &credential->grant;
	int64_t purge_at_ms = grant->expires_at_ms + EXPIRED_LISTED_MS;

	if (!grant_expired(grant)) {
		wake_at(credential, grant->expires_at_ms);
		return;
	}
	credential->auth->uses.ended(credential->auth->uses.arg, &grant->principal.credential);
	if (grant->kind == CREDENTIAL_TOKEN && mg_unix_ms() >= purge_at_ms)
		purge_token(credential);
	else if (grant->kind == CREDENTIAL_TOKEN)
		wake_at(credential, purge_at_ms);
}

struct credential *
credential_new(struct auth *auth, const struct grant *grant)
{
	size_t rules_size = grant->rules != NULL ? strlen(grant->rules) + 1 : 0;
	struct credential *credential = malloc(sizeof *credential + rules_size);
	struct principal *principal;

	if (credential == NULL)
		return NULL;
	*credential = (struct credential){ .grant = *grant, .auth = auth };
	principal = &credential->grant.principal;
	if ((principal->has_rules = rules_size > 0))
		credential->grant.rules = memcpy(credential->rules, grant->rules, rules_size);
	if (grant->name[0] != '\0')
		strlcpy(principal->name, grant->name, sizeof principal->name);
	else
		snprintf(principal->name, sizeof principal->name, "token-%.8s",
		    mg_id_format(&principal->credential).text);
	if (grant->kind == CREDENTIAL_USER)
		credential->key = mg_id_hash(grant->name, strlen(grant->name));
	else
		mg_id_parse(grant->hash, strlen(grant->hash), &credential->key);
	if (grant->expires_at_ms != 0 &&
	    (credential->timer = evtimer_new(auth->uses.base, check_expiry, credential)) == NULL) {
		free(credential);
		return NULL;
	}
	return credential;
}

void
credential_free(struct credential *credential)
{
	if (credential != NULL && credential->timer != NULL)
		event_free(credential->timer);
	free(credential);
}

void
credential_list(struct credential *credential)
{
	struct auth *auth = credential->auth;

	RB_INSERT(credential_keys, &auth->keys, credential);
	RB_INSERT(credential_ids, &auth->ids, credential);
	RB_INSERT(credential_tenants, &auth->tenants, credential);
	if (credential->grant.rules != NULL)
		RB_INSERT(credential_ruled, &auth->ruled, credential);
	if (credential->timer != NULL)
		wake_at(credential, credential->grant.expires_at_ms);
}

static void
discard(struct credential *credential)
{
	struct auth *auth = credential->auth;

	RB_REMOVE(credential_keys, &auth->keys, credential);
	RB_REMOVE(credential_ids, &auth->ids, credential);
	RB_REMOVE(credential_tenants, &auth->tenants, credential);
	if (credential->grant.rules != NULL)
		RB_REMOVE(credential_ruled, &auth->ruled, credential);
	credential_free(credential);
}

void
credential_revoke(struct credential *credential)
{
	struct mg_id id = credential->grant.principal.credential;
	struct auth *auth = credential->auth;

	discard(credential);
	auth->uses.ended(auth->uses.arg, &id);
}

static bool
load_row(void *auth, sqlite3_stmt *row, struct mg_error *error)
{
	bool is_user = strcmp(catalog_text(row, 1), credential_kind_names[CREDENTIAL_USER]) == 0;
	struct grant grant = { .principal = { .credential = catalog_id(row, 0),
				   .owner = catalog_id(row, 3),
				   .tenant = catalog_id(row, 4),
				   .max_timeout_ms = sqlite3_column_int64(row, 9),
				   .max_output_rows = sqlite3_column_int64(row, 10),
				   .max_output_bytes = sqlite3_column_int64(row, 11),
				   .max_running = sqlite3_column_int64(row, 12) },
		.kind = is_user ? CREDENTIAL_USER : CREDENTIAL_TOKEN,
		.created_at_ms = sqlite3_column_int64(row, 7),
		.expires_at_ms = sqlite3_column_int64(row, 8),
		.rules =
		    sqlite3_column_type(row, 13) != SQLITE_NULL ? catalog_text(row, 13) : NULL };
	struct credential *credential;

	strlcpy(grant.name, catalog_text(row, 2), sizeof grant.name);
	strlcpy(grant.hash, catalog_text(row, 6), sizeof grant.hash);
	/* A tenant id that cannot be read must not turn into "all tenants". */
	if (mg_id_is_zero(&grant.principal.credential) ||
	    mg_id_is_zero(&grant.principal.tenant) !=
		(sqlite3_column_type(row, 4) == SQLITE_NULL) ||
	    !grant_role(catalog_text(row, 5), &grant.principal.role) || !grant_rules_valid(&grant))
		return mg_fail(error, MG_QUERY_FAILED,
		    "the row of credential %s in " CATALOG_FILE " is damaged",
		    catalog_text(row, 0));
	if ((credential = credential_new(auth, &grant)) == NULL)
		return mg_fail(error, MG_QUERY_FAILED, "out of memory");
	credential_list(credential);
	return true;
}

bool
credentials_load(struct auth *auth, struct mg_error *error)
{
	return catalog_each(catalog_connection(auth->uses.catalog), load_row, auth, error,
	    "SELECT " COLUMNS " FROM credentials");
}

void
credentials_free(struct auth *auth)
{
	struct credential *credential, *next;

	RB_FOREACH_SAFE(credential, credential_ids, &auth->ids, next)
		discard(credential);
}

struct credential *
credential_find_key(struct auth *auth, enum credential_kind kind, struct mg_id key)
{
	struct credential wanted;

	wanted.grant.kind = kind;
	wanted.key = key;
	return RB_FIND(credential_keys, &auth->keys, &wanted);
}

struct credential *
credential_find(struct auth *auth, enum credential_kind kind, const char *text, size_t length)
{
	return credential_find_key(auth, kind, mg_id_hash(text, length));
}

struct credential *
credential_find_id(struct auth *auth, const struct mg_id *id)
{
	struct credential wanted;

	wanted.grant.principal.credential = *id;
	return RB_FIND(credential_ids, &auth->ids, &wanted);
}

/* Those of all tenants come first. */
bool
credential_rules_reach(struct auth *auth, const struct mg_id *tenant)
{
	const struct credential *found = RB_MIN(credential_ruled, &auth->ruled);

	if (found != NULL && !principal_reaches(&found->grant.principal, tenant))
		found = RB_NFIND(credential_ruled, &auth->ruled,
		    &(struct credential){ .grant.principal.tenant = *tenant });
	return found != NULL && principal_reaches(&found->grant.principal, tenant);
}

struct credential *
credential_next(struct auth *auth, const struct mg_id *tenant, struct credential *previous)
{
	struct credential first = { 0 }, *next;

	if (tenant != NULL)
		first.grant.principal.tenant = *tenant;
	next = previous != NULL ? RB_NEXT(credential_tenants, &auth->tenants, previous)
				: RB_NFIND(credential_tenants, &auth->tenants, &first);
	if (next != NULL && tenant != NULL && !mg_id_equal(&next->grant.principal.tenant, tenant))
		return NULL;
	return next;
}
