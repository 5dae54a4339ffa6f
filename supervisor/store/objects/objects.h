/* supervisor/store/objects/objects.h: named objects, in a folder or in an S3-compatible store.
 * Every call but objects_open() and objects_interrupt() blocks, so it belongs on a thread. Any
 * number of threads may use one store at once.
 * Invariant: an object is there whole or not at all, and is durable when its put returns true.
 *
 * A key is parts joined by "/". A part is of A-Z a-z 0-9 _ - and ".", and does not start with ".".
 * No key may be the folder of another, as "a" is of "a/b".
 *
 * A failure that may pass is tried again for about a second. A message names the object and the
 * cause. The code is MG_NOT_FOUND or MG_EXISTS where a function says so, and MG_INVALID for a bad
 * key. After any other, a put or a delete may have happened or not, or may still happen. */
#pragma once
#include <stdint.h>

#include "protocol/api/error.h"
#include "protocol/text/buffer.h"

#define OBJECTS_KEY_SIZE 256

struct objects;

/* The location is s3://BUCKET[/PREFIX], or the path of a folder, which the first put makes. This
 * checks the location and reads the AWS_ variables, and contacts nothing. NULL after an error. */
struct objects *objects_open(const char *location, struct mg_error *);
/* No call may be under way. */
void objects_close(struct objects *);
/* For shutdown, from any thread: calls that wait for the network, now and later, fail at once. */
void objects_interrupt(struct objects *);
bool objects_remote(const char *location);

/* Replaces any object of that key. */
bool objects_put(struct objects *, const char *key, const void *, size_t, struct mg_error *);
/* Replaces nothing: MG_EXISTS if the key has other bytes. If it has these very bytes, that is
 * success, so a put whose reply was lost can be repeated. Writers that must tell their objects
 * apart put their own name in them. */
bool objects_put_new(struct objects *, const char *key, const void *, size_t, struct mg_error *);
/* As objects_put(), of the whole file, in bounded memory. The descriptor's offset is not used. */
bool objects_put_file(struct objects *, const char *key, int fd, struct mg_error *);

/* Appends the object to the buffer, or fails with MG_NOT_FOUND. A failure appends nothing. */
bool objects_get(struct objects *, const char *key, struct mg_buffer *, struct mg_error *);
/* The same for so many bytes from an offset; fewer, or none, where the object ends. */
bool objects_get_part(struct objects *, const char *key, uint64_t offset, size_t length,
    struct mg_buffer *, struct mg_error *);
/* The same, in place of the file's contents and in bounded memory. It does not sync the file. */
bool objects_get_file(struct objects *, const char *key, int fd, struct mg_error *);

struct object {
	const char *key;
	uint64_t size;
};
/* Returns false to end the listing, which is no failure. It may use the store. */
typedef bool objects_visit(void *, const struct object *);
/* Visits the keys that start with the prefix and, unless it is NULL, come after the key "after",
 * in the order of strcmp(). It fetches a page at a time. */
bool objects_list(struct objects *, const char *prefix, const char *after, objects_visit *, void *,
    struct mg_error *);

/* A key that has no object is no failure. */
bool objects_delete(struct objects *, const char *key, struct mg_error *);
/* The same for many, with a request for each thousand, and in no given order. */
bool objects_delete_many(
    struct objects *, const char *const *keys, size_t count, struct mg_error *);

/* Since the store was opened. Each attempt counts. */
struct objects_counts {
	uint64_t requests, failures;
};
struct objects_counts objects_counts(struct objects *);
