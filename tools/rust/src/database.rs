//! Opening, and what a handle offers beside queries. Each `unsafe` call here is given a live
//! handle, and pointers that last until it returns.

use crate::ffi::{checked, milliseconds, Handle, Kept};
use crate::{sys, Error, Queries, QueryId, Result, Session, Status, Transaction};
use std::ffi::OsStr;
use std::fmt;
use std::ops::Deref;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;
use std::time::Duration;

/// Text that `Debug` does not show.
#[derive(Clone)]
pub struct SecretString(String);

impl<T: Into<String>> From<T> for SecretString {
    fn from(text: T) -> Self {
        Self(text.into())
    }
}

impl fmt::Debug for SecretString {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SecretString(..)")
    }
}

#[derive(Clone, Debug)]
pub enum RemoteAuth {
    Bearer(SecretString),
    Basic { username: String, password: SecretString },
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub tenant: Option<String>,
    pub auth: Option<RemoteAuth>,
    /// PEM certificates to trust in place of the system's.
    pub ca_file: Option<PathBuf>,
    pub default_query_timeout: Option<Duration>,
    /// For requests that give none.
    pub transport_timeout: Option<Duration>,
    /// Make a missing data directory.
    pub create: bool,
    /// Fail, rather than start a private mgd.
    pub no_start: bool,
    pub mgd_path: Option<PathBuf>,
}

impl Options {
    fn lend(self, kept: &mut Kept) -> Result<sys::mgc_options> {
        let bytes = |path: PathBuf| path.into_os_string().into_vec();
        let (token, user, password) = match self.auth {
            Some(RemoteAuth::Bearer(token)) => (Some(token.0), None, None),
            Some(RemoteAuth::Basic { username, password }) => {
                (None, Some(username), Some(password.0))
            }
            None => (None, None, None),
        };
        Ok(sys::mgc_options {
            tenant: kept.optional(self.tenant)?,
            token: kept.optional(token)?,
            user: kept.optional(user)?,
            password: kept.optional(password)?,
            ca_file: kept.optional(self.ca_file.map(bytes))?,
            mgd_path: kept.optional(self.mgd_path.map(bytes))?,
            default_timeout_ms: milliseconds(self.default_query_timeout),
            transport_timeout_ms: milliseconds(self.transport_timeout),
            create: self.create,
            no_start: self.no_start,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Capabilities {
    pub cancellation: bool,
    pub idempotency: bool,
    pub pagination: bool,
}

/// A data directory or a URL, for any number of threads. Clones share the handle, which is closed
/// once they, its sessions and its running queries are all dropped.
pub struct Database(Queries);

pub type RemoteDatabase = Database;
pub type RemoteOptions = Options;

impl Database {
    pub fn open(target: impl AsRef<OsStr>) -> Result<Self> {
        Self::open_with_options(target, Options::default())
    }

    pub fn open_with_options(target: impl AsRef<OsStr>, options: Options) -> Result<Self> {
        let mut kept = Kept::default();
        let (target, options) = (kept.text(target.as_ref().as_bytes())?, options.lend(&mut kept)?);
        let (db, _) = checked(|outcome| unsafe { sys::mgc_open(target, &options, outcome) })?;
        Ok(Self(Queries::new(unsafe { Handle::owned(db, None) })))
    }

    /// Takes only a URL, so that a mistyped one is not read as a directory.
    pub fn connect_with_options(url: impl AsRef<str>, options: Options) -> Result<Self> {
        match unsafe { sys::mgc_is_url(Kept::default().text(url.as_ref())?) } {
            true => Self::open_with_options(url.as_ref(), options),
            false => Err(Error::usage("the URL must start with http:// or https://")),
        }
    }

    /// Whether opening it made the data directory.
    pub fn created(&self) -> bool {
        unsafe { sys::mgc_created(self.handle.db) }
    }

    /// A handle that shares this one's connections, and is closed with it.
    pub fn tenant(&self, name: &str) -> Result<Self> {
        let mut kept = Kept::default();
        let name = kept.text(name)?;
        let (db, _) = checked(|outcome| unsafe { sys::mgc_tenant(self.handle.db, name, outcome) })?;
        Ok(Self(Queries::new(unsafe { Handle::owned(db, Some(&self.handle)) })))
    }

    pub fn session(&self) -> Result<Session> {
        let (db, _) = checked(|outcome| unsafe { sys::mgc_session(self.handle.db, outcome) })?;
        Ok(Session(Queries::new(unsafe { Handle::owned(db, Some(&self.handle)) })))
    }

    /// A transaction on a session of its own.
    pub fn transaction(&self) -> Result<Transaction<'static>> {
        Transaction::begin(self.session()?)
    }

    pub fn capabilities(&self) -> Result<Capabilities> {
        let mut has = sys::mgc_features::default();
        checked(|outcome| unsafe { sys::mgc_capabilities(self.handle.db, &mut has, outcome) })?;
        let sys::mgc_features { cancellation, idempotency, pagination } = has;
        Ok(Capabilities { cancellation, idempotency, pagination })
    }

    /// Cancels its running queries and waits for their outcomes. Later calls fail, on clones too.
    pub fn close(&self) {
        unsafe { sys::mgc_close(self.handle.db) }
    }
}

impl Queries {
    /// The timeout of this handle's queries that give none, and the most that any can have.
    pub fn set_default_query_timeout(&self, timeout: Option<Duration>) {
        unsafe { sys::mgc_set_default_timeout(self.handle.db, milliseconds(timeout)) }
    }

    pub fn default_query_timeout(&self) -> Option<Duration> {
        let timeout_ms = unsafe { sys::mgc_default_timeout(self.handle.db) };
        (timeout_ms > 0).then(|| Duration::from_millis(timeout_ms as u64))
    }

    /// Of any query.
    pub fn status(&self, id: QueryId) -> Result<Status> {
        Status::ask(|outcome| unsafe { sys::mgc_status(self.handle.db, id.as_ptr(), outcome) })
    }

    /// Cancels any query, without waiting for it to stop.
    pub fn cancel(&self, id: QueryId) -> Result<Status> {
        Status::ask(|outcome| unsafe { sys::mgc_cancel(self.handle.db, id.as_ptr(), outcome) })
    }
}

impl Clone for Database {
    fn clone(&self) -> Self {
        Self(Queries::new(self.handle.clone()))
    }
}

impl Deref for Database {
    type Target = Queries;

    fn deref(&self) -> &Queries {
        &self.0
    }
}

impl fmt::Debug for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Database").finish_non_exhaustive()
    }
}
