/* supervisor/service/credentials/password.h: Argon2id, on one low-priority thread with a bounded
 * queue. A password that was verified once is known again by a keyed hash, with no thread. Every
 * other attempt costs the same and queues the same way, whether or not its user exists. */
#pragma once
#include "supervisor/service/credentials/credential.h"

#define PASSWORD_MAX 1024

bool passwords_open(struct server *, struct mg_error *);
/* Calls back whatever is waiting. */
void passwords_close(struct server *);

/* auth_check() for "USER:PASSWORD", of at most MG_NAME_SIZE + PASSWORD_MAX bytes. */
enum auth_verdict password_check(struct server *, const char *pair, size_t length,
    struct principal *out, void (*later)(void *arg, enum auth_verdict), void *arg);
/* Hashes a new password. done() gets NULL if that failed. Returns false, and will not call back,
 * if too many are waiting. */
bool password_hash(
    struct server *, const char *password, void (*done)(void *arg, const char *hash), void *arg);
