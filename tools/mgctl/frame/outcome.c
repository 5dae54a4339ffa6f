#include "tools/mgctl/frame/outcome.h"

#include <inttypes.h>
#include <unistd.h>

#include "tools/mgctl/frame/report.h"

#define PAUSE_US 5000
#define HTTP_UNAUTHORIZED 401

void
outcome_report(const struct mgc_outcome *outcome)
{
	report_note("%s%s", outcome->message,
	    outcome->http_status == HTTP_UNAUTHORIZED
		? "; check MG_TOKEN, or MG_USER and MG_PASSWORD"
		: "");
}

bool
outcome_pause(int64_t until_ns)
{
	if (mg_now_ns() >= until_ns)
		return false;
	usleep(PAUSE_US);
	return true;
}

void
receipt_describe(struct mg_buffer *out, const struct mgc_receipt *receipt)
{
	int64_t count = receipt->committed_statements;
	int64_t last = receipt->last_commit_statement_index + 1;

	if (receipt->committed == MGC_COMMITTED_NO)
		mg_buffer_puts(out, "nothing was committed");
	else if (receipt->committed == MGC_COMMITTED_UNKNOWN)
		mg_buffer_puts(out, "whether it committed is unknown");
	else if (count == 1)
		mg_buffer_printf(out, "1 commit stands, made by statement %" PRId64, last);
	else
		mg_buffer_printf(out,
		    "%" PRId64 " commits stand, the last made by statement %" PRId64, count, last);
	if (receipt->committed == MGC_COMMITTED_YES)
		mg_buffer_printf(out, " (epoch %" PRIu64 ")", receipt->last_commit_epoch);
}
