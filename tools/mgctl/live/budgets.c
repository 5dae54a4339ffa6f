#include "tools/mgctl/live/budgets.h"

#include "protocol/api/id.h"
#include "shm/clock.h"
#include "tools/mgctl/frame/report.h"

#define REFRESH_NS MG_NS_PER_S
#define RETRY_NS (5 * MG_NS_PER_S)

void
budgets_refresh(struct budgets *budgets, struct source *source, const char *tenant, size_t most)
{
	json_auto_t *path = must(tenant != NULL && mg_tenant_name_valid(tenant)
		? json_sprintf("/admin/tenants/%s", tenant)
		: json_sprintf("/admin/tenants?expiring=true&sort=load&limit=%zu", most));

	if (mg_now_ns() < budgets->next_ns)
		return;
	json_decref(budgets->rows);
	budgets->rows =
	    most > 0 ? source_ask(source, json_string_value(path), SOURCE_GLANCE_MS) : NULL;
	if (json_is_object(budgets->rows))
		budgets->rows = must(json_pack("[o]", budgets->rows));
	while (json_array_size(budgets->rows) > most)
		json_array_remove(budgets->rows, json_array_size(budgets->rows) - 1);
	budgets->next_ns = mg_now_ns() + (budgets->rows != NULL ? REFRESH_NS : RETRY_NS);
}
