/* Argon2id, on one low-priority thread with a bounded queue. A password that was verified once is
 * known again by a keyed hash, with no thread. Every other attempt costs the same and queues the
 * same way, whether or not its user exists. */
#include <bsd/string.h>
#include <stdlib.h>

#include "protocol/system/fault.h"
#include "supervisor/service/credentials/private.h"

/* 19 MiB and two passes: the least that OWASP recommends, since this memory is mgd's own. */
#define ARGON_PASSES 2
#define ARGON_BYTES ((size_t)19 << 20)
#define NICENESS 19
#define MOST_CHECKS 32
#define MOST_CHECKS_PER_NAME 4 /* so that guessing at one user does not shut out the others */
#define MOST_NEW_HASHES 32

struct waiter {
	struct principal *out;
	void (*later)(void *arg, enum auth_verdict);
	void *arg;
	STAILQ_ENTRY(waiter) link;
};

/* One run of Argon2id: a check, shared by all who sent the same pair, or a new password's hash. */
struct hashing {
	struct task task;
	struct auth *auth;
	char password[PASSWORD_MAX];
	size_t length;
	char hash[crypto_pwhash_STRBYTES]; /* to verify against; if empty, to fill in */
	bool ok;

	struct mg_id name, proof, credential; /* the last is zero if there is no such user */
	STAILQ_HEAD(, waiter) waiters;
	LIST_ENTRY(hashing) link;

	void (*done)(void *arg, const char *hash);
	void *arg;
};

static void
run_argon(struct task *task)
{
	struct hashing *hashing = CONTAINER_OF(task, struct hashing, task);

	mg_fault("password-before-hash");
	if (hashing->auth->closing)
		hashing->ok = false;
	else if (hashing->hash[0] != '\0')
		hashing->ok = crypto_pwhash_str_verify(
				  hashing->hash, hashing->password, hashing->length) == 0;
	else
		hashing->ok =
		    crypto_pwhash_str_alg(hashing->hash, hashing->password, hashing->length,
			ARGON_PASSES, ARGON_BYTES, crypto_pwhash_ALG_ARGON2ID13) == 0;
	sodium_memzero(hashing->password, sizeof hashing->password);
}

static struct hashing *
hashing_new(struct auth *auth, const char *password, size_t length, void (*done)(struct task *))
{
	struct hashing *hashing;

	if (auth->thread == NULL)
		auth->thread = offload_new(auth->uses.base, "mgd-passwords", NICENESS);
	if (auth->closing || auth->thread == NULL || (hashing = calloc(1, sizeof *hashing)) == NULL)
		return NULL;
	hashing->task = (struct task){ .work = run_argon, .done = done };
	hashing->auth = auth;
	hashing->length = length;
	memcpy(hashing->password, password, length);
	STAILQ_INIT(&hashing->waiters);
	return hashing;
}

/* The user is looked up afresh for each waiter: it may have been dropped, or got a new password. */
static enum auth_verdict
judge(const struct hashing *check, struct principal *out)
{
	struct credential *user = credential_find_id(check->auth, &check->credential);

	if (check->auth->closing)
		return AUTH_BUSY;
	if (!check->ok || user == NULL || grant_expired(&user->grant))
		return AUTH_DENIED;
	user->proof = check->proof;
	*out = user->grant.principal;
	return AUTH_GRANTED;
}

static void
checked(struct task *task)
{
	struct hashing *check = CONTAINER_OF(task, struct hashing, task);
	struct waiter *waiter, *next;

	LIST_REMOVE(check, link);
	STAILQ_FOREACH_SAFE(waiter, &check->waiters, link, next) {
		waiter->later(waiter->arg, judge(check, waiter->out));
		free(waiter);
	}
	free(check);
}

/* The check to wait for: one for the same pair, or a new one. NULL if the queue is full. */
static struct hashing *
find_check(struct auth *auth, const struct credential *user, const char *pair, size_t name_length,
    size_t length, const struct mg_id *proof)
{
	struct mg_id name = mg_id_hash(pair, name_length), credential = { 0 };
	int queued = 0, for_name = 0;
	struct hashing *check;

	if (user != NULL)
		credential = user->grant.principal.credential;
	LIST_FOREACH(check, &auth->checks, link) {
		if (mg_id_equal(&check->proof, proof) &&
		    mg_id_equal(&check->credential, &credential))
			return check;
		queued++;
		for_name += mg_id_equal(&check->name, &name);
	}
	if (queued >= MOST_CHECKS || for_name >= MOST_CHECKS_PER_NAME ||
	    (check = hashing_new(
		 auth, pair + name_length + 1, length - name_length - 1, checked)) == NULL)
		return NULL;
	check->name = name;
	check->proof = *proof;
	check->credential = credential;
	/* With no user, a hash is made and thrown away, which takes as long. */
	if (user != NULL)
		strlcpy(check->hash, user->grant.hash, sizeof check->hash);
	LIST_INSERT_HEAD(&auth->checks, check, link);
	offload_submit(auth->thread, &check->task);
	return check;
}

enum auth_verdict
auth_check_password(struct auth *auth, const char *pair, size_t length, struct principal *out,
    void (*later)(void *, enum auth_verdict), void *arg)
{
	const char *colon = memchr(pair, ':', length);
	const struct credential *user;
	struct hashing *check;
	struct waiter *waiter;
	struct mg_id proof;

	if (colon == NULL || pair + length - (colon + 1) > PASSWORD_MAX)
		return AUTH_DENIED;
	crypto_generichash(proof.bytes, sizeof proof.bytes, (const unsigned char *)pair, length,
	    auth->proof_key, sizeof auth->proof_key);
	user = credential_find(auth, CREDENTIAL_USER, pair, colon - pair);
	if (user != NULL && crypto_verify_16(user->proof.bytes, proof.bytes) == 0) {
		*out = user->grant.principal;
		return grant_expired(&user->grant) ? AUTH_DENIED : AUTH_GRANTED;
	}
	check = find_check(auth, user, pair, colon - pair, length, &proof);
	if (check == NULL || (waiter = malloc(sizeof *waiter)) == NULL)
		return AUTH_BUSY;
	*waiter = (struct waiter){ .out = out, .later = later, .arg = arg };
	STAILQ_INSERT_TAIL(&check->waiters, waiter, link);
	return AUTH_PENDING;
}

static void
hashed(struct task *task)
{
	struct hashing *hashing = CONTAINER_OF(task, struct hashing, task);
	struct auth *auth = hashing->auth;

	auth->new_hashes--;
	hashing->done(hashing->arg, hashing->ok && !auth->closing ? hashing->hash : NULL);
	free(hashing);
}

bool
password_hash(
    struct auth *auth, const char *password, void (*done)(void *, const char *), void *arg)
{
	struct hashing *hashing;

	if (auth->new_hashes >= MOST_NEW_HASHES ||
	    (hashing = hashing_new(auth, password, strnlen(password, PASSWORD_MAX), hashed)) ==
		NULL)
		return false;
	hashing->task.charged = true;
	hashing->done = done;
	hashing->arg = arg;
	auth->new_hashes++;
	offload_submit(auth->thread, &hashing->task);
	return true;
}
