/* tools/libmg/transport/embedded.h: a client's hold on a data directory.
 * Invariant: MG_LOCK_CLIENTS is held shared from before the first connection until close, so a
 * private mgd cannot exit in between, except to make way for a real one. */
#pragma once
#include <sys/un.h>

#include "tools/libmg/mg.h"

/* How long a directory may stay without a listening mgd while one starts or leaves. */
#define EMBEDDED_PATIENCE_MS 15000
#define EMBEDDED_RETRY_US 1000

/* Constant from open to close. */
struct embedded {
	int data_fd, lock_fd;
	char *path; /* absolute */
	char *mgd; /* the program, if the caller named one */
	struct sockaddr_un address;
	bool created, foreign, no_start;
};

/* Returns once the socket answers. Close it even after a failure. */
bool embedded_open(
    struct embedded *, const char *path, const struct mgc_options *, struct mgc_outcome *);
/* For when the socket did not answer. True if it is worth trying again: a daemon was started, or
 * one is about to listen or to leave. */
bool embedded_revive(const struct embedded *, struct mgc_outcome *);
/* The last client of a private mgd waits here, briefly, until it has gone. */
void embedded_close(struct embedded *);
