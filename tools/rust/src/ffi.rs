//! Values on their way to and from C.

use crate::sys::{self, Text};
use crate::{Error, Result};
use std::any::Any;
use std::ffi::{CStr, CString};
use std::sync::Arc;
use std::time::Duration;

/// A handle of libmg's. It keeps its parent open.
pub struct Handle {
    pub db: *mut sys::mgc_db,
    owned: bool,
    _parent: Option<Arc<Handle>>,
}

// SAFETY: libmg takes any call on a handle from any thread, except beside mgc_free().
unsafe impl Send for Handle {}
unsafe impl Sync for Handle {}

impl Handle {
    /// # Safety
    /// `db` is a live handle that nothing else frees.
    pub unsafe fn owned(db: *mut sys::mgc_db, parent: Option<&Arc<Handle>>) -> Arc<Self> {
        Arc::new(Self { db, owned: true, _parent: parent.cloned() })
    }

    /// # Safety
    /// `db` must not be used through the result once its owner has freed it.
    pub unsafe fn borrowed(db: *mut sys::mgc_db) -> Arc<Self> {
        Arc::new(Self { db, owned: false, _parent: None })
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        if self.owned {
            // SAFETY: this is the last reference.
            unsafe { sys::mgc_free(self.db) }
        }
    }
}

/// Owns what the pointers that it gives out point to.
#[derive(Default)]
pub struct Kept(Vec<Box<dyn Any>>);

impl Kept {
    pub fn array<T: 'static>(&mut self, items: Vec<T>) -> (*const T, usize) {
        let parts = (items.as_ptr(), items.len());
        self.0.push(Box::new(items));
        parts
    }

    pub fn text(&mut self, text: impl AsRef<[u8]>) -> Result<Text> {
        let text = CString::new(text.as_ref())
            .map_err(|_| Error::usage("only a parameter's value may hold a NUL"))?;
        Ok(self.array(text.into_bytes_with_nul()).0.cast())
    }

    pub fn optional(&mut self, text: Option<impl AsRef<[u8]>>) -> Result<Text> {
        text.map_or(Ok(std::ptr::null()), |text| self.text(text))
    }

    pub fn texts(
        &mut self,
        texts: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ) -> Result<(*const Text, usize)> {
        let texts = texts.into_iter().map(|text| self.text(text)).collect::<Result<_>>()?;
        Ok(self.array(texts))
    }
}

/// Makes a call that fills in an outcome.
pub fn checked<T>(call: impl FnOnce(&mut sys::mgc_outcome) -> T) -> Result<(T, sys::mgc_outcome)> {
    let mut outcome = sys::mgc_outcome::default();
    let value = call(&mut outcome);
    Error::check(&outcome)?;
    Ok((value, outcome))
}

/// Rounded up, and at least 1: to libmg 0 means no limit, which a spent budget does not ask for.
pub fn milliseconds(duration: Option<Duration>) -> i64 {
    const LARGEST: u128 = 1 << 53;
    duration.map_or(0, |it| ((it.as_nanos() + 999_999) / 1_000_000).clamp(1, LARGEST) as i64)
}

pub fn limit(limit: Option<u64>) -> Result<i64> {
    match limit {
        Some(0) => Err(Error::usage("a limit must be above zero, or None")),
        _ => Ok(limit.unwrap_or(0).try_into().unwrap_or(i64::MAX)),
    }
}

/// The bytes before the first NUL.
pub fn filled(room: &[u8]) -> &[u8] {
    room.split(|&byte| byte == 0).next().unwrap_or_default()
}

/// The text in a struct's array, unless it is empty.
pub fn word(room: &[u8]) -> Option<String> {
    Some(String::from_utf8_lossy(filled(room)).into_owned()).filter(|text| !text.is_empty())
}

/// # Safety
/// `text` is null or ends with a NUL.
pub unsafe fn text(text: Text) -> Option<String> {
    (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy().into_owned())
}

/// # Safety
/// Unless `count` is 0, `items` points to that many, which last for `'a`.
pub unsafe fn slice<'a, T>(items: *const T, count: usize) -> &'a [T] {
    match count {
        0 => &[],
        _ => std::slice::from_raw_parts(items, count),
    }
}
