/* supervisor/front/json/options.h: reading a request that becomes a query: its body, id and
 * timeouts. */
#pragma once
#include "supervisor/net/http.h"

struct session;

/* What is wrong with a request, by when the protocol reports it. The earliest kind is kept, and
 * within a kind the first. */
enum flaw {
	FLAW_NONE,
	FLAW_REFUSED, /* after registration: the query has a status */
	FLAW_INVALID, /* before it */
	FLAW_MALFORMED, /* a member of the wrong type: 422, with no envelope */
	FLAW_UNKNOWN_KEY, /* likely the cause of any other; not registered either */
};

struct options {
	struct mg_id id;
	bool id_given, anonymous; /* anonymous: the id given cannot be read */
	struct terms terms;
	enum flaw flaw;
	struct mg_error error;
};

/* Parses the body as a JSON object and hands it to read(), which for a large body runs on another
 * thread, and so may use only the request's headers and its own state. then() follows on the loop.
 * If its flag is false, the request has been answered, and read() may not have run. */
void request_parse(struct request *, void (*read)(void *arg, const json_t *body),
    void (*then)(void *arg, bool ok), void *arg);
/* The same, but if read() has not begun this long after the request came, late() is called in
 * place of both, and must answer it. 0 is no limit. */
void request_parse_within(struct request *, void (*read)(void *arg, const json_t *body),
    void (*then)(void *arg, bool ok), void *arg, int64_t timeout_ms, void (*late)(void *arg));
/* The short members of a large body, as a new object; NULL if they are not JSON. */
json_t *request_members(const struct request *);
/* Makes jansson give up on a body whose tree would dwarf it. Call before any thread starts. */
void request_parse_init(void);

/* These are for read(). */
void options_read(struct options *, struct request *, const json_t *body, const char *id_key);
bool options_flaw(struct options *, enum flaw, enum mg_code, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
/* A member, or NULL if it is absent or, which is noted, of another type. */
const json_t *options_member(struct options *, const json_t *object, const char *key, json_type);
bool options_flag(struct options *, const json_t *object, const char *key);
/* A whole number above 0, or the fallback if it is absent. One too large becomes INT64_MAX. */
int64_t options_count(
    struct options *, const json_t *object, const char *key, int64_t fallback, enum mg_code if_bad);

/* Answers a request that must not be registered: it is malformed or invalid, the server drains, or
 * its session is unknown. Otherwise returns true, with the session of this id, or NULL for NULL. */
bool options_admit(
    struct options *, struct request *, const char *session_id, struct session **session);
/* The caller's session of that id, if the request may use it. Otherwise answers. It also acts on
 * the request's wish to abort the transaction. */
struct session *request_session(struct request *, const char *id);
