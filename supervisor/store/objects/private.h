/* supervisor/store/objects/private.h: what each kind of store provides. Its keys are valid. */
#pragma once
#include <stdatomic.h>

#include "supervisor/store/objects/objects.h"

/* Bytes in memory, or if fd is not -1, that many of a file. */
struct object_source {
	const void *bytes;
	int fd;
	uint64_t length;
};

#define OBJECT_WHOLE UINT64_MAX

/* Takes a part of an object: into the buffer, or without one, into the file. */
struct object_sink {
	uint64_t offset, length;
	struct mg_buffer *buffer;
	int fd;
	uint64_t taken;
};

struct object_listing {
	const char *prefix, *after; /* "after" is empty for all */
	objects_visit *visit;
	void *arg;
	bool ended; /* by visit() */
};

struct objects_kind {
	bool (*put)(struct objects *, const char *key, const struct object_source *, bool replace,
	    struct mg_error *);
	bool (*get)(struct objects *, const char *key, struct object_sink *, struct mg_error *);
	bool (*list)(struct objects *, struct object_listing *, struct mg_error *);
	bool (*remove)(struct objects *, const char *const *keys, size_t count, struct mg_error *);
	void (*close)(struct objects *);
};

/* The first member of each kind's own struct. */
struct objects {
	const struct objects_kind *kind;
	int interrupt_fd; /* readable once it is interrupted */
	atomic_uint_fast64_t requests, failures;
};

struct objects *objects_open_folder(const char *path, struct mg_error *);
struct objects *objects_open_s3(const char *bucket_and_prefix, struct mg_error *);

bool object_key_valid(const char *);
/* These leave the cause of a failure in errno. */
bool object_sink_add(struct object_sink *, const void *, size_t);
bool object_sink_rewind(struct object_sink *);
/* Makes the buffer hold that part of the source's file. */
bool object_source_read(
    const struct object_source *, uint64_t offset, size_t length, struct mg_buffer *);
/* Visits the object if it is a valid one that the listing asks for. */
void object_listing_offer(struct object_listing *, const char *key, uint64_t size);
