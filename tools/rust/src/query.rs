use crate::ffi::{milliseconds, text, Handle};
use crate::rows::Answer;
use crate::{sys, Error, QueryId, Receipt, Result, Rows, Status};
use std::io::{self, Read};
use std::os::unix::io::{BorrowedFd, FromRawFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::Duration;

/// A query of libmg's. It keeps its handle open.
pub struct RawQuery {
    query: *mut sys::mgc_query,
    _handle: Arc<Handle>,
}

// SAFETY: libmg takes any call on a query from any thread, except beside mgc_query_free(). That
// also holds for each call in this file, whose only other need is a query that is not yet freed.
unsafe impl Send for RawQuery {}
unsafe impl Sync for RawQuery {}

impl Drop for RawQuery {
    fn drop(&mut self) {
        unsafe { sys::mgc_query_free(self.query) }
    }
}

impl RawQuery {
    /// # Safety
    /// `query` is fresh from `mgc_query_new()`. It may be null.
    pub unsafe fn new(query: *mut sys::mgc_query, handle: &Arc<Handle>) -> Self {
        Self { query, _handle: handle.clone() }
    }

    /// Runs it on this thread, or else waits for the thread that does.
    pub fn run<T: Answer>(&self) -> Result<T> {
        self.finish(self.is_ready(0))
    }

    fn is_ready(&self, timeout_ms: i64) -> bool {
        !unsafe { sys::mgc_query_wait(self.query, timeout_ms) }.is_null()
    }

    /// A result that was ready before it was asked for is converted without regard to its deadline.
    fn finish<T: Answer>(&self, late: bool) -> Result<T> {
        let result = unsafe { &*sys::mgc_query_run(self.query) };
        Error::check(&result.outcome)?;
        unsafe { T::copy_of(result, &mut Pace { query: (!late).then_some(self), work: 0 }) }
    }

    fn into_handle<T: Answer>(self) -> Result<SqlQueryHandle<T>> {
        // Only a query that could not be made lacks an id, and its result says why.
        let id = match unsafe { text(sys::mgc_query_id(self.query)) }.unwrap_or_default().parse() {
            Ok(id) => id,
            Err(error) => return Err(self.run::<Receipt>().err().unwrap_or(error)),
        };
        Ok(SqlQueryHandle { raw: Arc::new(self), id, finish: Self::finish })
    }

    pub fn start<T: Answer>(self) -> Result<SqlQueryHandle<T>> {
        unsafe { sys::mgc_query_start(self.query) };
        self.into_handle()
    }

    pub fn stream(self) -> Result<ArrowStream> {
        match unsafe { sys::mgc_query_stream(self.query) } {
            -1 => Err(self.run::<Receipt>().expect_err("libmg says why there is no stream")),
            fd => Ok(ArrowStream {
                // SAFETY: the socket is the caller's to close.
                socket: unsafe { UnixStream::from_raw_fd(fd) },
                query: self.into_handle()?,
            }),
        }
    }
}

/// Lets a cancel or the deadline stop the copying of a result.
pub struct Pace<'a> {
    query: Option<&'a RawQuery>,
    work: usize,
}

impl Pace<'_> {
    /// A fraction of a millisecond of work.
    pub const SLICE_BYTES: usize = 256 << 10;

    /// Counts bytes that were copied.
    #[inline]
    pub fn advance(&mut self, bytes: usize) -> Result<()> {
        self.work += bytes;
        if self.work < Self::SLICE_BYTES {
            return Ok(());
        }
        self.work = 0;
        let mut outcome = sys::mgc_outcome::default();
        if let Some(raw) = self.query {
            unsafe { sys::mgc_query_wanted(raw.query, &mut outcome) };
        }
        Error::check(&outcome)
    }
}

/// A running query. Any thread may use it or a clone; dropping the last one cancels the query.
#[must_use = "dropping the handle cancels the query"]
pub struct SqlQueryHandle<T = Rows> {
    raw: Arc<RawQuery>,
    id: QueryId,
    finish: fn(&RawQuery, bool) -> Result<T>,
}

impl<T> Clone for SqlQueryHandle<T> {
    fn clone(&self) -> Self {
        Self { raw: self.raw.clone(), ..*self }
    }
}

impl<T> std::fmt::Debug for SqlQueryHandle<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("SqlQueryHandle").field(&self.id).finish()
    }
}

impl<T> SqlQueryHandle<T> {
    pub fn id(&self) -> QueryId {
        self.id
    }

    pub fn wait(&self) -> Result<T> {
        (self.finish)(&self.raw, self.raw.is_ready(0))
    }

    /// `None` if it has not ended within that time. It goes on either way.
    pub fn wait_timeout(&self, timeout: Duration) -> Option<Result<T>> {
        let timeout_ms = if timeout.is_zero() { 0 } else { milliseconds(Some(timeout)) };
        let late = self.raw.is_ready(0);
        self.raw.is_ready(timeout_ms).then(|| (self.finish)(&self.raw, late))
    }

    /// A descriptor that is readable once the query has ended, for an event loop.
    pub fn ready_fd(&self) -> io::Result<BorrowedFd<'_>> {
        match unsafe { sys::mgc_query_fd(self.raw.query) } {
            -1 => Err(io::Error::last_os_error()),
            // SAFETY: it stays open until the query is freed.
            fd => Ok(unsafe { BorrowedFd::borrow_raw(fd) }),
        }
    }

    /// Waits for the server's answer. Only [`wait`](Self::wait) says how the query ended.
    pub fn cancel(&self) -> Result<Status> {
        Status::ask(|outcome| unsafe { sys::mgc_query_cancel(self.raw.query, outcome) })
    }

    /// Cancels without waiting for the server's answer.
    pub fn interrupt(&self) {
        unsafe { sys::mgc_query_interrupt(self.raw.query) }
    }

    pub fn status(&self) -> Result<Status> {
        Status::ask(|outcome| unsafe { sys::mgc_query_status(self.raw.query, outcome) })
    }
}

/// An Arrow IPC stream as it arrives. Dropping it early cancels the query.
#[derive(Debug)]
pub struct ArrowStream {
    socket: UnixStream,
    query: SqlQueryHandle<Receipt>,
}

impl ArrowStream {
    pub fn query(&self) -> &SqlQueryHandle<Receipt> {
        &self.query
    }
}

/// If the query fails, the last read gives an error that wraps its [`Error`].
impl Read for ArrowStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.socket.read(buffer)?;
        if count == 0 && !buffer.is_empty() {
            self.query.wait().map_err(|error| io::Error::new(io::ErrorKind::Other, error))?;
        }
        Ok(count)
    }
}
