/* supervisor/store/objects/s3/request.h: one signed request to a bucket, with its retries. */
#pragma once
#include <bsd/sys/queue.h>
#include <pthread.h>

#include "supervisor/store/objects/private.h"

struct s3_store {
	struct objects objects;
	struct mg_buffer name; /* s3://BUCKET/ */
	struct mg_buffer endpoint, url; /* of the server, and of the bucket with a "/" */
	struct mg_buffer prefix; /* empty, or with a "/" */
	struct mg_buffer key_id, secret, token_header, signing;
	struct mg_buffer ca_file; /* in place of the system's authorities, unless it is empty */

	pthread_mutex_t lock;
	SLIST_HEAD(, s3_connection) idle;
};

#define S3_MOST_PARAMETERS 4

struct s3_request {
	const char *method;
	const char *verb; /* for the message: "could not VERB OBJECT" */
	const char *key;
	bool of_bucket; /* the key is only for the message */
	/* In the order of their names, since libcurl before 8.3 signs them as they come. One
	 * without a value is left out. */
	struct {
		const char *name, *value;
	} parameters[S3_MOST_PARAMETERS];
	const char *header;
	const void *body;
	size_t length;
	struct object_sink *sink; /* for the body of a success, in place of "reply" */
	bool slow; /* the store may work on it for minutes */

	long status;
	struct mg_buffer reply, etag;
};

void s3_request_free(struct s3_request *);
#define S3_AUTO_REQUEST __attribute__((cleanup(s3_request_free))) struct s3_request

/* MG_NOT_FOUND if the key has no object, and MG_EXISTS if a precondition failed. A range beyond
 * the object's end succeeds, with no bytes. */
bool s3_send(struct s3_store *, struct s3_request *, struct mg_error *);
/* Words a failure of the request. */
bool s3_fail(
    const struct s3_store *, const struct s3_request *, const char *cause, struct mg_error *);
void s3_disconnect(struct s3_store *);
