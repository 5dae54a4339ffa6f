/* tools/libmg/query/run.h: one sending of a query, and what is made of the reply or its loss. */
#pragma once
#include "tools/libmg/query/query.h"

/* Why a request that may have reached the server has no usable reply. */
enum loss {
	LOSS_CONTACT, /* none came, or it was not valid */
	LOSS_REFUSAL, /* a 4xx that is about no query */
	/* The reply was given up here. */
	LOSS_CANCEL,
	LOSS_DEADLINE,
	LOSS_LIMIT,
	LOSS_CONVERSION, /* for want of memory, say */
};

enum run_stage {
	RUN_NEW,
	RUN_PREPARED, /* it has its exchange */
	RUN_SETTLED, /* by a valid reply, or because nothing was sent */
	RUN_LOST,
};

#define RUN_HEADER_SIZE 80

struct run {
	struct mgc_query *query;
	char id[MGC_ID_SIZE];
	int64_t timeout_ms; /* 0 for none */
	int64_t started_ns, deadline_ns, contact_deadline_ns;
	int64_t sent_ns; /* on CLOCK_BOOTTIME, which counts a suspended machine's time too */
	const char *first_id; /* if this is the second sending of a keyed write */
	bool asks_abort;

	enum run_stage stage;
	struct exchange exchange;
	char headers[EXCHANGE_MAX_HEADERS][RUN_HEADER_SIZE];

	int64_t next_cancel_ns;
	int64_t give_up_ns; /* when to stop waiting for the reply to a cancelled query; 0 before */
	bool pre_cancelled; /* our cancel came before the request did */

	bool answered; /* a 2xx with the query's id began to arrive */
	enum loss loss;
	struct mgc_outcome cause; /* of the loss */
};

/* Whether the caller wants the query stopped. */
bool run_cancel_wanted(struct run *);
/* Fails an outcome whose receipt is that of a query that never ran. */
void cancelled_unsent(struct mgc_outcome *);
/* Notes a loss. Returns false. */
bool run_lose(struct run *, enum loss);
bool run_lose_memory(struct run *);

/* Turns a whole reply into the query's result, or returns false with the loss set. */
bool answer_read(struct run *, struct exchange *);
/* Whether a page's other members are valid and agree with its rows; fills in the result. */
bool page_read(struct mgc_query *);

/* Learns what became of the query, stopping it if it still runs, and fills in the outcome. That is
 * always a failure, as the rows are gone. Returns false, having done neither, if the caller may
 * resend and the server does not know the id. */
bool recover(struct run *, bool may_resend, struct mgc_outcome *);
/* The terminal receipt of a query whose reply held none. */
bool recover_receipt(struct run *, struct mgc_receipt *);
/* Bounds for a status or a cancel that must not hold a query up. */
struct exchange recover_bounds(int64_t deadline_ns);
