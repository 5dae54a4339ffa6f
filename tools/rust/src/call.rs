//! Routes other than those of SQL.

use crate::ffi::{checked, milliseconds, slice, text, Kept};
use crate::request::Request;
use crate::{sys, Body, Database, Result, SqlOptions};
use std::os::raw::c_void;
use std::os::unix::io::{AsRawFd, BorrowedFd};
use std::panic::{catch_unwind, resume_unwind, AssertUnwindSafe};
use std::time::Duration;

pub enum Transfer<'a> {
    /// The request's body is read from the descriptor, to its end.
    Upload(BorrowedFd<'a>),
    /// The body of a successful reply is written to the descriptor.
    Download(BorrowedFd<'a>),
}

type Progress<'a> = Box<dyn FnMut(u64, Option<u64>) -> bool + 'a>;

#[derive(Default)]
pub struct Call<'a> {
    pub json: Option<&'a str>,
    pub timeout: Option<Duration>,
    pub transfer: Option<Transfer<'a>>,
    /// Gets the bytes so far and their total; `false` gives up. It must not close the handle.
    pub progress: Option<Progress<'a>>,
}

pub struct Reply {
    raw: sys::mgc_reply,
    pub status: u16,
}

// SAFETY: it is plain memory that nothing else refers to or changes.
unsafe impl Send for Reply {}
unsafe impl Sync for Reply {}

impl Reply {
    pub fn body(&self) -> &[u8] {
        // SAFETY: it lasts until the reply is freed.
        unsafe { slice(self.raw.body, self.raw.body_length) }
    }

    pub fn header(&self, name: &str) -> Option<String> {
        // SAFETY: libmg filled in the reply, and the name lasts for the statement.
        unsafe { text(sys::mgc_reply_header(&self.raw, Kept::default().text(name).ok()?)) }
    }
}

impl Drop for Reply {
    fn drop(&mut self) {
        // SAFETY: it is zero, or libmg filled it in.
        unsafe { sys::mgc_reply_free(&mut self.raw) }
    }
}

/// A panic waits here until libmg has returned, since it must not unwind through C.
struct Watcher<'a> {
    progress: Option<Progress<'a>>,
    verdict: std::thread::Result<bool>,
}

unsafe extern "C" fn watch(watcher: *mut c_void, bytes: i64, total: i64) -> bool {
    let Watcher { progress, verdict } = &mut *watcher.cast();
    if let (Some(progress), Ok(true)) = (progress, &verdict) {
        *verdict = catch_unwind(AssertUnwindSafe(|| progress(bytes as u64, total.try_into().ok())));
    }
    matches!(verdict, Ok(true))
}

impl Database {
    /// One exchange, never repeated, with a route such as `/admin/tenants`.
    pub fn call(&self, method: &str, path: &str, call: Call<'_>) -> Result<Reply> {
        let mut kept = Kept::default();
        let mut watcher = Watcher { progress: call.progress, verdict: Ok(true) };
        let (transfer, fd) = match call.transfer {
            Some(Transfer::Upload(fd)) => (sys::MGC_UPLOAD, fd.as_raw_fd()),
            Some(Transfer::Download(fd)) => (sys::MGC_DOWNLOAD, fd.as_raw_fd()),
            None => (sys::MGC_NO_TRANSFER, -1),
        };
        let raw = sys::mgc_call {
            method: kept.text(method)?,
            path: kept.text(path)?,
            json: kept.optional(call.json)?,
            timeout_ms: milliseconds(call.timeout),
            transfer,
            fd,
            progress: Some(watch),
            arg: std::ptr::addr_of_mut!(watcher).cast(),
        };
        let mut reply = Reply { raw: Default::default(), status: 0 };
        // SAFETY: all that `raw` points to outlasts the call, which calls back on this thread.
        let done =
            checked(|out| unsafe { sys::mgc_call(self.handle.db, &raw, &mut reply.raw, out) });
        if let Err(panic) = watcher.verdict {
            resume_unwind(panic);
        }
        reply.status = done?.1.http_status as u16;
        Ok(reply)
    }

    /// A JSON object to a route that registers a query, with an id and a receipt.
    pub fn post(&self, path: &str, json: &str, options: SqlOptions) -> Result<Body> {
        self.query(Request::named(sys::MGC_POST, path, options)?.statement(json)?).run()
    }
}
