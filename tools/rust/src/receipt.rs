use crate::ffi::{filled, word, Kept};
use crate::{sys, Error, Result};
use std::fmt;
use std::str::FromStr;

/// 32 hex digits. Never use one for two queries.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct QueryId([u8; sys::ID_SIZE]);

impl QueryId {
    /// A UUIDv7, whose age the server can tell.
    pub fn random() -> Self {
        let mut id = [0; sys::ID_SIZE];
        // SAFETY: the room has the size that it writes.
        unsafe { sys::mgc_id_new(&mut id) };
        Self(id)
    }

    pub(crate) fn filled_in(id: [u8; sys::ID_SIZE]) -> Option<Self> {
        (id[0] != 0).then_some(Self(id))
    }

    pub(crate) fn as_ptr(&self) -> sys::Text {
        self.0.as_ptr().cast()
    }
}

impl FromStr for QueryId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (mut kept, mut id) = (Kept::default(), [0; sys::ID_SIZE]);
        // SAFETY: the text ends with a NUL, and the room has the size that it writes.
        match unsafe { sys::mgc_id_parse(kept.text(text)?, &mut id) } {
            true => Ok(Self(id)),
            false => Err(Error::usage("a query id is 32 hex digits")),
        }
    }
}

impl fmt::Display for QueryId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&String::from_utf8_lossy(filled(&self.0)))
    }
}

impl fmt::Debug for QueryId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "QueryId({self})")
    }
}

/// What a query made durable.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Receipt {
    pub query_id: Option<QueryId>,
    /// `None` is unknown. Only `Some(false)` proves that nothing was committed.
    pub committed: Option<bool>,
    pub committed_statements: Option<u64>,
    pub last_commit_epoch: Option<u64>,
    pub first_commit_statement_index: Option<u64>,
    pub last_commit_statement_index: Option<u64>,
    pub completed_statements: Option<u64>,
    pub statement_index: Option<u64>,
    /// The query has ended.
    pub terminal: bool,
    pub retryable: bool,
    pub status: Option<String>,
    pub server_state: Option<String>,
    pub cancel_outcome: Option<String>,
    pub cancellation_reason: Option<String>,
}

impl Receipt {
    pub(crate) fn new(raw: &sys::mgc_receipt) -> Self {
        Self {
            query_id: QueryId::filled_in(raw.query_id),
            committed: match raw.committed {
                sys::MGC_COMMITTED_YES => Some(true),
                sys::MGC_COMMITTED_NO => Some(false),
                _ => None,
            },
            committed_statements: raw.committed_statements.try_into().ok(),
            last_commit_epoch: Some(raw.last_commit_epoch).filter(|&epoch| epoch != 0),
            first_commit_statement_index: raw.first_commit_statement_index.try_into().ok(),
            last_commit_statement_index: raw.last_commit_statement_index.try_into().ok(),
            completed_statements: raw.completed_statements.try_into().ok(),
            statement_index: raw.statement_index.try_into().ok(),
            terminal: raw.terminal,
            retryable: raw.retryable,
            status: word(&raw.status),
            server_state: word(&raw.server_state),
            cancel_outcome: word(&raw.cancel_outcome),
            cancellation_reason: word(&raw.cancellation_reason),
        }
    }
}

/// Where a query stands. After a cancel, the answer is the receipt's `cancel_outcome`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Status {
    pub receipt: Receipt,
    /// The code of its error, if it has failed.
    pub code: Option<String>,
}

impl Status {
    pub(crate) fn ask(call: impl FnOnce(&mut sys::mgc_outcome) -> bool) -> Result<Self> {
        let (_, outcome) = crate::ffi::checked(call)?;
        Ok(Self { receipt: Receipt::new(&outcome.receipt), code: word(&outcome.code) })
    }
}
