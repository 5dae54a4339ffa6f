/* supervisor/store/receipts/scope.h: which query an id means. Ids belong to the tenant. */
#pragma once
#include "protocol/api/id.h"

struct id_scope {
	struct mg_id id, tenant;
	bool anywhere; /* the caller has all tenants and named none, so the others count too */
	struct mg_id owner; /* whose queries the caller may see; zero for anyone's */
};

/* A later one outranks an earlier one. */
enum id_match {
	MATCH_NONE,
	MATCH_ALL_TENANTS, /* a pre-cancel that named none */
	MATCH_OTHER_TENANT,
	MATCH_TENANT
};

/* For a query that has the scope's id. */
static inline enum id_match
scope_match(const struct id_scope *scope, const struct mg_id *tenant, const struct mg_id *owner)
{
	if (mg_id_is_zero(tenant))
		return MATCH_ALL_TENANTS;
	if (mg_id_equal(tenant, &scope->tenant))
		return MATCH_TENANT;
	if (scope->anywhere && (mg_id_is_zero(&scope->owner) || mg_id_equal(&scope->owner, owner)))
		return MATCH_OTHER_TENANT;
	return MATCH_NONE;
}
