/* supervisor/service/credentials/credential.h: every token and user, in memory.
 * Invariant: the table holds what the catalog holds, plus the token in admin.token. It changes only
 * on the loop, after the catalog has committed. No secret is kept, only hashes. */
#pragma once
#include <bsd/sys/tree.h>
#include <sodium.h>

#include "supervisor/service/credentials/auth.h"
#include "supervisor/store/catalog/change.h"

#define TOKEN_TEXT_SIZE (sizeof "mg_" + 2 * sizeof(struct mg_id_text) - 1)

enum credential_kind {
	CREDENTIAL_TOKEN,
	CREDENTIAL_USER,
	NCREDENTIAL_KINDS
};

extern const char *const credential_kind_names[NCREDENTIAL_KINDS];
extern const char *const credential_role_names[NROLES];

/* One row of the catalog. */
struct grant {
	struct principal principal;
	enum credential_kind kind;
	char name[MG_NAME_SIZE]; /* empty for a token that has none */
	char
	    hash[crypto_pwhash_STRBYTES]; /* a token's in hex; a password's as Argon2id writes it */
	int64_t created_at_ms;
	int64_t expires_at_ms; /* 0 for never */
	const char *rules; /* see protocol/text/rules.h; NULL for none. Lent by whoever made it */
	bool from_file; /* admin.token */
};

struct credential {
	struct grant grant;
	struct auth *auth;
	struct mg_id key; /* the hash of the token, or of the user's name */
	struct mg_id proof; /* of the password that was last verified; zero for none */
	struct event *timer; /* if it expires */
	RB_ENTRY(credential) by_key, by_id, by_tenant, by_rules;
	char rules[]; /* the grant's */
};

bool grant_role(const char *name, enum role *);
/* Whether its role can have rules, if it has any, and they are well formed. */
bool grant_rules_valid(const struct grant *);
/* Whether a caller who reaches its tenant may make, list and revoke such a credential. */
bool grant_managed_by(const struct grant *, const struct principal *caller);
bool grant_expired(const struct grant *);
/* Gives a token its id, owner and hash, and writes out its text: mg_ID_SECRET. */
void grant_make_token(struct grant *, char text[TOKEN_TEXT_SIZE]);
bool grant_insert(const struct grant *, sqlite3 *, struct mg_error *);
bool grant_delete(const struct mg_id *, sqlite3 *, struct mg_error *);

/* Made before the commit, so that listing it afterwards cannot fail. NULL without memory. */
struct credential *credential_new(struct auth *, const struct grant *);
/* One that is not listed. NULL is ignored. */
void credential_free(struct credential *);
void credential_list(struct credential *);
/* Unlists and frees it, and ends its queries and sessions. */
void credential_revoke(struct credential *);

/* These find expired ones too. The text is the token, or the user's name. */
struct credential *credential_find(struct auth *, enum credential_kind, const char *, size_t);
struct credential *credential_find_key(struct auth *, enum credential_kind, struct mg_id key);
struct credential *credential_find_id(struct auth *, const struct mg_id *);
/* Whether any credential that reaches the tenant has rules. */
bool credential_rules_reach(struct auth *, const struct mg_id *tenant);
/* The credentials of one tenant in turn, or if that is NULL all of them. NULL gives the first. */
struct credential *credential_next(struct auth *, const struct mg_id *tenant, struct credential *);
