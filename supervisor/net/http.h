/* supervisor/net/http.h: requests, routes and replies, on libmicrohttpd.
 * Ownership: a handler gets a request with its whole body and a checked caller. It must call one
 * of the reply functions exactly once, now or later, whether or not the client is still there.
 * The request is valid until then, and not after. */
#pragma once
#include "protocol/api/envelope.h"
#include "supervisor/engine/tenant/tenant.h"
#include "supervisor/net/outline.h"
#include "supervisor/service/admission.h"
#include "supervisor/service/service.h"

#define REQUEST_MAX_PARAMS 2

struct request {
	struct service *service;
	struct http *http;
	const struct route *route;
	struct principal caller;
	/* The one that /t/NAME/ or the credential names, else the default one. NULL only on a
	 * route without ROUTE_TENANT. */
	struct tenant *tenant;
	bool tenant_in_path;
	const char *params[REQUEST_MAX_PARAMS]; /* the path's {parts}, in order */
	struct account *account; /* its caller's in that tenant, which pays for it */
	int64_t received_ns; /* when all of it had come */
	struct mg_buffer body;
	struct outline outline; /* if the body is over SMALL_JSON, and no upload */
	/* ROUTE_UPLOAD: the body is in this file under staging/, not yet synced. It is removed
	 * after the reply, unless the handler has renamed it. */
	char upload[64];
	/* Set by a handler that replies later, to hear that the client has gone. */
	void (*on_hangup)(void *arg);
	void *arg;
};

enum route_flags {
	ROUTE_TENANT = 1 << 0, /* acts on request->tenant */
	ROUTE_UPLOAD = 1 << 1, /* a body of any size, up to what the disk budget allows */
	ROUTE_ANY_KEYS = 1 << 2, /* the handler checks the body's keys itself */
	ROUTE_URGENT = 1 << 3, /* goes before its caller's other requests */
	/* It is often answered at once. Its handler keeps no pointer to a header of a small
	 * request. */
	ROUTE_BRIEF = 1 << 4,
};

#define NAMES(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* A key that holds an object with keys of its own, or an array of such objects. */
struct nested_keys {
	const char *key;
	const char *const *keys;
};

/* A table of routes ends with an empty row. Each route also exists under /t/NAME. */
struct route {
	const char *method;
	const char *path; /* such as "/queries/{id}/cancel" */
	enum access access;
	void (*handle)(struct request *);
	unsigned flags;
	/* The NAMES() of the keys that its body takes, and of its query string's arguments. Any
	 * other is refused, so that a misspelt "read_only" or limit cannot pass for none. */
	const char *const *keys, *const *arguments;
	const struct nested_keys *nested; /* ends with an empty row */
	/* If set, it makes the body of any refusal that has a text. */
	json_t *(*refusal)(unsigned status, const char *code, const char *message);
	const void *data; /* for a handler that serves several routes */
};

struct scope request_scope(const struct request *);
/* NULL if absent. */
const char *request_header(struct request *, const char *name);
const char *request_argument(struct request *, const char *name); /* of the query string */
/* Reads an argument that is true, false, 1 or 0, and false if absent. Any other value is answered
 * with a 400, and this returns false. */
bool request_flag(struct request *, const char *name, bool *out);
/* The body, and the counting of its memory, become the caller's. */
struct mg_buffer request_take_body(struct request *);
/* A small body as an object; an empty body gives an empty object. If it is not one, or is too
 * large, this replies with the error and returns NULL. */
json_t *request_json(struct request *);

/* Adds a header to the coming reply. The name is borrowed: pass a literal. */
void reply_header(struct request *, const char *name, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

void reply_bytes(struct request *, unsigned status, const char *type, const void *, size_t);
/* Takes the bytes, and leaves the buffer empty. */
void reply_buffer(struct request *, unsigned status, const char *type, struct mg_buffer *);
void reply_text(struct request *, unsigned status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Takes the reference. NULL, from a failed allocation, becomes a 500. */
void reply_json(struct request *, unsigned status, json_t *);
/* {"error": "<text>"}: how the administrative routes fail. */
void reply_problem(struct request *, unsigned status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* The same, with the status that fits the error. */
void reply_error(struct request *, const struct mg_error *);
unsigned http_status(enum mg_code);
/* {"error": {"code", "message", "retryable"}}: a refusal that says nothing about any query. */
void reply_short(struct request *, enum mg_code, const char *message);
/* {"message", "code", "error"}: the text twice, since Hrana's clients differ in where they look. */
json_t *coded_error(const char *code, const char *message);
/* 401, with an empty body. */
void reply_unauthorized(struct request *);
/* A refusal by the admission, as plain text, or for a credential that is gone as that 401. */
void reply_denied(struct request *, const struct mg_error *);
/* With the status that fits, and the query id's header. */
void reply_envelope(struct request *, const struct mg_envelope *);

/* A 200 whose body is the prefix, part of a file, and the suffix; any may be empty. */
struct file_body {
	const char *type;
	const char *prefix, *suffix; /* copied */
	int fd; /* borrowed until release() */
	uint64_t offset, size;
	int64_t deadline_ns; /* when a slow reader is cut off; 0 for only when it is idle */
	void (*release)(void *arg); /* NULL to have the descriptor closed */
	void *arg;
};
void reply_file(struct request *, const struct file_body *);

/* A chunked 200. read() gives a count of bytes or one of these. After STREAM_WAIT it is not called
 * again until stream_wake(). Unlike other replies, this leaves the request valid until release(),
 * which is called when the response is over, however it ended. */
enum {
	STREAM_WAIT = 0,
	STREAM_END = -1,
	STREAM_ABORT = -2
};
struct stream_body {
	const char *type;
	ssize_t (*read)(void *arg, char *, size_t);
	void (*release)(void *arg);
	void *arg;
};
void reply_stream(struct request *, const struct stream_body *);
void stream_wake(struct request *);
/* Ends the connection now, even if the client is not reading. */
void stream_abort(struct request *);
