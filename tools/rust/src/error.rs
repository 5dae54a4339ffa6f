use crate::ffi::{text, word};
use crate::{sys, Receipt};
use std::fmt;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What every error carries.
#[derive(Debug)]
#[non_exhaustive]
pub struct Failure {
    /// Such as `CONSTRAINT_FAILED`.
    pub code: String,
    /// May quote SQL or data: escape it for a terminal.
    pub message: String,
    pub http_status: Option<u16>,
    pub receipt: Receipt,
    /// The JSON report of a migration run that had begun.
    pub report: Option<String>,
}

macro_rules! errors {
    ($($(#[$doc:meta])* $variant:ident = $kind:ident,)*) => {
        /// The variant says what went wrong. Only the receipt says what is in the database.
        #[derive(Debug)]
        #[non_exhaustive]
        pub enum Error {
            $($(#[$doc])* $variant(Box<Failure>),)*
        }

        impl Error {
            fn of_kind(kind: u32, failure: Failure) -> Self {
                match kind {
                    $(sys::$kind => Self::$variant(failure.into()),)*
                    _ => Self::System(failure.into()),
                }
            }

            fn parts(&self) -> (u32, &Failure) {
                match self {
                    $(Self::$variant(failure) => (sys::$kind, failure),)*
                }
            }
        }
    };
}

errors! {
    Cancelled = MGC_CANCELLED,
    DeadlineExceeded = MGC_TIMEOUT,
    /// The query id is in use.
    QueryConflict = MGC_ID_CONFLICT,
    /// The session accepts only `ROLLBACK`.
    TransactionAborted = MGC_TRANSACTION_ABORTED,
    ResultLimitExceeded = MGC_RESULT_LIMIT,
    /// The rows could not be encoded or converted, or were lost on the way.
    SerializationFailed = MGC_SERIALIZATION,
    /// It committed, and then something went wrong or the reply was lost.
    CommitOutcome = MGC_COMMIT_OUTCOME,
    OutcomeUnknown = MGC_OUTCOME_UNKNOWN,
    CapabilityUnsupported = MGC_UNSUPPORTED,
    /// No contact, or no valid reply; from a query, only if it never ran.
    Transport = MGC_TRANSPORT,
    /// Any other failure of a query.
    Sql = MGC_SQL,
    /// A bad argument or a closed handle. Nothing was sent.
    Usage = MGC_USAGE,
    Auth = MGC_AUTH,
    /// No such tenant, session, query, statement or route.
    Refused = MGC_REFUSED,
    /// No memory, thread or descriptor; an unusable file or directory.
    System = MGC_SYSTEM,
}

impl Error {
    pub fn failure(&self) -> &Failure {
        self.parts().1
    }

    pub fn code(&self) -> &str {
        &self.failure().code
    }

    /// The query's whole receipt.
    pub fn query_metadata(&self) -> &Receipt {
        &self.failure().receipt
    }

    /// The kind as every client names it, such as `id_conflict`.
    pub fn kind_name(&self) -> String {
        // SAFETY: the kind is one of libmg's, and the text a literal.
        unsafe { text(sys::mgc_kind_name(self.parts().0)) }.unwrap_or_default()
    }

    pub(crate) fn check(outcome: &sys::mgc_outcome) -> Result<()> {
        Self::check_with_report(outcome, None)
    }

    pub(crate) fn check_with_report(
        outcome: &sys::mgc_outcome,
        report: Option<&str>,
    ) -> Result<()> {
        if outcome.kind == sys::MGC_OK {
            return Ok(());
        }
        let failure = Failure {
            code: word(&outcome.code).unwrap_or_default(),
            message: word(&outcome.message).unwrap_or_default(),
            http_status: outcome.http_status.try_into().ok().filter(|&status| status != 0),
            receipt: Receipt::new(&outcome.receipt),
            report: report.map(String::from),
        };
        Err(Self::of_kind(outcome.kind, failure))
    }

    pub(crate) fn local(kind: u32, code: &str, message: String, receipt: Receipt) -> Self {
        Self::of_kind(
            kind,
            Failure { code: code.into(), message, http_status: None, receipt, report: None },
        )
    }

    pub(crate) fn usage(message: &str) -> Self {
        let unsent = Receipt { committed: Some(false), terminal: true, ..Receipt::default() };
        Self::local(sys::MGC_USAGE, "INVALID_ARGUMENT", message.into(), unsent)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.failure().message, self.code())
    }
}

impl std::error::Error for Error {}
