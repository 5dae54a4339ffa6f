#include "tools/mgctl/live/budgets.h"

#include "protocol/api/id.h"
#include "shm/clock.h"
#include "tools/mgctl/frame/report.h"

#define PATIENCE_MS 250
#define REFRESH_NS MG_NS_PER_S
#define RETRY_NS (5 * MG_NS_PER_S)

/* A directory's connection is not kept, since it would keep a private mgd running. */
static json_t *
ask(struct source *source, const char *path)
{
	const struct mgc_call call = { .path = path, .timeout_ms = PATIENCE_MS };
	struct mgc_options options = target_options(source->name, NULL, TARGET_RUNNING);
	struct mgc_db *db = source->target.db, *own = NULL;
	struct mgc_outcome outcome;
	json_auto_t *answer = NULL;

	if (source->data_fd != -1 && (source->memory.index != NULL || source->asked))
		db = own = mgc_open(source->name, &options, &outcome);
	if (db != NULL)
		answer = target_ask(db, &call, &outcome);
	mgc_free(own);
	return answer != NULL && outcome.kind == MGC_OK ? json_incref(answer) : NULL;
}

void
budgets_refresh(struct budgets *budgets, struct source *source, const char *tenant, size_t most)
{
	json_auto_t *path = must(tenant != NULL && mg_tenant_name_valid(tenant)
		? json_sprintf("/admin/tenants/%s", tenant)
		: json_sprintf("/admin/tenants?sort=load&limit=%zu", most));

	if (mg_now_ns() < budgets->next_ns)
		return;
	json_decref(budgets->rows);
	budgets->rows = most > 0 ? ask(source, json_string_value(path)) : NULL;
	if (json_is_object(budgets->rows))
		budgets->rows = must(json_pack("[o]", budgets->rows));
	while (json_array_size(budgets->rows) > most)
		json_array_remove(budgets->rows, json_array_size(budgets->rows) - 1);
	budgets->next_ns = mg_now_ns() + (budgets->rows != NULL ? REFRESH_NS : RETRY_NS);
}
