/* supervisor/service/credentials/private.h: the state of this folder's files. */
#pragma once
#include <stdatomic.h>

#include "supervisor/service/credentials/credential.h"

struct auth {
	struct auth_uses uses;
	RB_HEAD(credential_keys, credential) keys;
	RB_HEAD(credential_ids, credential) ids;
	RB_HEAD(credential_tenants, credential) tenants;
	RB_HEAD(credential_ruled, credential) ruled; /* those with rules, by tenant */

	/* For passwords. */
	struct offload *thread; /* started at first use */
	unsigned char proof_key[crypto_generichash_KEYBYTES];
	LIST_HEAD(, hashing) checks;
	int new_hashes;
	atomic_bool closing;
};

bool credentials_load(struct auth *, struct mg_error *);
void credentials_free(struct auth *);

/* Hashes a new password. done() gets NULL if that failed. Returns false, and will not call back,
 * if too many are waiting. */
bool password_hash(
    struct auth *, const char *password, void (*done)(void *arg, const char *hash), void *arg);
