#include "protocol/api/status.h"

const char *const mg_state_names[MG_NSTATES] = { MG_STATES(MG_AS_NAME) };
const char *const mg_reason_names[MG_NREASONS] = { MG_REASONS(MG_AS_NAME) };
const char *const mg_cancel_names[MG_NCANCELS] = { MG_CANCEL_OUTCOMES(MG_AS_NAME) };

void
mg_status_end(struct mg_status *status, enum mg_code code)
{
	if (code == MG_SERIALIZATION_FAILED && status->receipt.committed_statements > 0)
		code = MG_SERIALIZATION_FAILED_AFTER_COMMIT;
	status->state = code == MG_OK ? MG_COMPLETED : MG_FAILED;
	status->code = code;
	status->reason = MG_REASON_NONE;
}

void
mg_status_cancel(struct mg_status *status, enum mg_reason reason)
{
	bool committed = status->receipt.committed_statements > 0;

	status->state = MG_CANCELLED;
	status->reason = reason;
	if (reason == MG_REASON_DEADLINE)
		status->code = committed ? MG_DEADLINE_AFTER_COMMIT : MG_DEADLINE_EXCEEDED;
	else
		status->code = committed ? MG_QUERY_CANCELLED_AFTER_COMMIT : MG_QUERY_CANCELLED;
}

const char *
mg_status_name(const struct mg_status *status)
{
	const struct mg_receipt *receipt = &status->receipt;
	bool committed = mg_status_committed(status);

	if (mg_status_unknown(status))
		return status->code == MG_QUERY_NOT_FOUND ? "unknown" : "outcome_unknown";
	switch (status->state) {
	case MG_COMPLETED:
		return committed ? "committed" : "completed";
	case MG_FAILED:
		if (!committed)
			return "failed_before_commit";
		return receipt->last_commit_index < receipt->statement_index
		    ? "partially_committed"
		    : "committed_with_error";
	case MG_CANCELLED:
		if (status->reason == MG_REASON_DEADLINE)
			return committed ? "deadline_after_commit" : "deadline_before_commit";
		return committed ? "cancelled_after_commit" : "cancelled_before_commit";
	case MG_PRE_CANCELLED:
		return "cancelled_before_start";
	default:
		return committed ? "committed" : "running";
	}
}

const char *
mg_status_serialization(const struct mg_status *status)
{
	if (mg_status_unknown(status))
		return "unknown";
	if (status->state == MG_COMPLETED)
		return "succeeded";
	if (status->state == MG_STREAMING || status->state == MG_SERIALIZING)
		return "in_progress";
	if (status->code == MG_RESULT_LIMIT_EXCEEDED || status->code == MG_SERIALIZATION_FAILED ||
	    status->code == MG_SERIALIZATION_FAILED_AFTER_COMMIT)
		return "failed";
	return "not_started";
}
