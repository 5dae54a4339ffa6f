/* tests/fuzz/rig/rig.h: a whole mgd inside the target's process, on a scratch data directory and
 * with no TCP port. Only the fork server is replaced: a worker is a socket and a block that the
 * target plays. The server lasts from one input to the next, and is at rest between them. */
#pragma once
#include "supervisor/process/worker.h"
#include "supervisor/server.h"
#include "supervisor/service/cursor.h"
#include "tests/fuzz/fuzz.h"
#include "tools/libmg/reply/control.h"

struct puppet {
	int socket;
	struct mg_block *block;
	struct mg_job job;
	struct event readable;
};

/* What the workers have heard since the last rig_rest(). */
struct heard {
	struct puppet *working; /* on a caller's job; NULL once it is dismissed */
	bool answered; /* with a grant, or by closing the socket */
	struct mg_grant grant; /* the last that had an intent */
};

struct rig {
	struct server server;
	char writer[128]; /* the Authorization header of a writer of the default tenant */
	struct heard heard;
	/* If set, it gets each job of a caller at once. Checkpoints succeed by themselves. */
	void (*on_job)(struct puppet *, struct mg_items);
	struct mg_marker markers[MG_MARKERS]; /* what reconciliation will find */
};
extern struct rig rig;

struct answer {
	int socket;
	struct event readable;
	bool complete;
	int status; /* 0 if the connection closed without one */
	struct mg_buffer head, body;
};

/* Starts the server, unless it runs. */
void rig_open(void);
/* Runs the loop until it has nothing to do now, or until it has handled something. */
void rig_settle(void);
void rig_wait(void);
/* Ends sessions and queries, and requires that the tenant gets back all that they held. */
void rig_rest(void);

/* The head is a request line and headers, each ending in CRLF. The length is added. */
void rig_send(struct answer *, const char *head, const char *body, size_t length);
/* Waits for the whole answer. If it is an error about a query, libmg must accept it. */
void rig_receive(struct answer *);
/* Both of those, as the writer. */
void rig_call(struct answer *, const char *method_and_path, const char *body);
/* A string member of the answer's body, which must have it. Frees the answer. */
void answer_take(struct answer *, const char *key, char *out, size_t size);
void answer_free(struct answer *);

void puppet_send(struct puppet *, const struct mg_message *, const struct mg_parcel *);
/* Ends the job in the least way that its options allow. A paged one gets two pages. */
void puppet_finish(struct puppet *, struct mg_items);
void puppet_exit(struct puppet *);
