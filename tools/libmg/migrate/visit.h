/* tools/libmg/migrate/visit.h: a job's conversation with one tenant. */
#pragma once
#include "tools/libmg/migrate/run.h"
#include "tools/libmg/outcome.h"

struct visitor {
	struct mgc_migrate *run;
	struct visit *visit;
	struct mgc_db *tenant;
	struct mgc_db *session; /* if set, requests go there */
	bool last_look; /* the run is cancelled, and this reads where the tenant was left */
	struct mgc_outcome outcome; /* of the last request; every false or NULL return sets it */
};

static inline bool
outcome_has_code(const struct mgc_outcome *outcome, enum mg_code code)
{
	return strcmp(outcome->code, mg_codes[code].name) == 0;
}

/* Each sets the visit's result, or returns false. */
bool up_visit(struct visitor *);
bool status_visit(struct visitor *);
bool baseline_visit(struct visitor *);
/* Fails with the refusal of the visit's plan. */
bool up_refuse(struct visitor *);
/* In bytes, rounded up. */
int64_t up_request_size(const struct task *);

/* Runs one of those, and works out where a tenant that failed stands. */
void visit_tenant(struct mgc_migrate *, struct visit *, bool (*)(struct visitor *));

/* Runs a query that the run's cancel interrupts. The query is the caller's, also after a failure.
 */
const struct mgc_result *visit_query(struct visitor *, struct mgc_request, struct mgc_query **out);
/* One request to /admin/migrations, which may take this long beyond the usual. Takes the body. */
json_t *visit_post(struct visitor *, const char *action, json_t *body, int64_t extra_ms);
/* Reads the ledger, and sets the visit's plan. Returns the answer. */
json_t *visit_read(struct visitor *, bool with_schema);
/* Sets the visit's plan and version from an answer that shows the ledger. */
bool visit_learn(struct visitor *, json_t *answer);
void visit_note_epoch(struct visit *, const json_t *answer);
/* Gives up a plan that a visit learnt, and no longer points into. Others last until the run ends.
 */
void visit_forget(struct mgc_migrate *, const struct plan *);
/* The plan that most tenants seem to start from, or NULL; and to set it. */
const struct plan *visit_usual(struct mgc_migrate *, const struct plan *or_null);

/* Whether a failure is one that every other tenant would meet too. */
bool visit_server_unusable(const struct mgc_outcome *);
bool visit_refuse(struct visitor *, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* status.c: adds the versions, the drift and the texts to a report. */
bool status_report(struct mgc_migrate *, json_t *report);
/* baseline.c: another tool by its name, or NULL; and whether "TYPE NAME" is such a tool's own. */
const struct tool *baseline_tool(const char *name);
bool baseline_owns(const char *object);
#define BASELINE_TOOLS \
	"goose, dbmate, golang-migrate, sql-migrate, sqlx, atlas, flyway, prisma, diesel, drizzle or " \
	"wrangler"
