use crate::sys::{self, Payload};
use crate::{Error, Result};

/// One of SQLite's values, exactly.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Null,
    Integer(i64),
    Real(f64),
    Text(String),
    /// Text that is not UTF-8.
    RawText(Vec<u8>),
    Blob(Vec<u8>),
}

/// A [`Value`] that is borrowed from a result.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ValueRef<'a> {
    Null,
    Integer(i64),
    Real(f64),
    Text(&'a str),
    RawText(&'a [u8]),
    Blob(&'a [u8]),
}

impl From<ValueRef<'_>> for Value {
    fn from(value: ValueRef<'_>) -> Self {
        match value {
            ValueRef::Null => Self::Null,
            ValueRef::Integer(n) => Self::Integer(n),
            ValueRef::Real(x) => Self::Real(x),
            ValueRef::Text(text) => Self::Text(text.into()),
            ValueRef::RawText(bytes) => Self::RawText(bytes.into()),
            ValueRef::Blob(bytes) => Self::Blob(bytes.into()),
        }
    }
}

impl Value {
    /// The result points into `self`.
    pub(crate) fn lend(&self) -> Result<sys::mgc_value> {
        let of_bytes = |kind, bytes: &[u8]| (kind, bytes.len(), Payload { bytes: bytes.as_ptr() });
        let (kind, length, payload) = match self {
            Self::Null => (sys::MGC_NULL, 0, Payload { integer: 0 }),
            &Self::Integer(integer) => (sys::MGC_INTEGER, 0, Payload { integer }),
            &Self::Real(real) => (sys::MGC_REAL, 0, Payload { real }),
            Self::Text(text) => of_bytes(sys::MGC_TEXT, text.as_bytes()),
            Self::RawText(bytes) => of_bytes(sys::MGC_TEXT, bytes),
            Self::Blob(bytes) => of_bytes(sys::MGC_BLOB, bytes),
        };
        let length =
            length.try_into().map_err(|_| Error::usage("a parameter is longer than 4 GiB"))?;
        Ok(sys::mgc_value { r#type: kind, length, payload })
    }
}

macro_rules! into_value {
    ($variant:ident: $($type:ty),*) => {$(
        impl From<$type> for Value {
            fn from(value: $type) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

into_value!(Integer: bool, i8, i16, i32, i64, u8, u16, u32);
into_value!(Real: f32, f64);
into_value!(Text: &str, &String, String);
into_value!(Blob: &[u8], Vec<u8>);

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

/// A type that [`Row::get`](crate::Row::get) can give.
pub trait FromValue<'a>: Sized {
    /// `None` if the value does not fit the type.
    fn from_value(value: ValueRef<'a>) -> Option<Self>;
}

macro_rules! from_value {
    ($($type:ty),+: $($pattern:pat => $result:expr),+) => {
        from_value!(@each [$($type),+] value match value { $($pattern => $result,)+ _ => None });
    };
    (@each [$($type:ty),+] $value:ident $body:expr) => {$(
        impl<'a> FromValue<'a> for $type {
            #[inline]
            fn from_value($value: ValueRef<'a>) -> Option<Self> {
                $body
            }
        }
    )+};
}

from_value!(i8, i16, i32, u8, u16, u32, u64, usize: ValueRef::Integer(n) => n.try_into().ok());
from_value!(i64: ValueRef::Integer(n) => Some(n));
from_value!(bool: ValueRef::Integer(n) => Some(n != 0));
from_value!(f64: ValueRef::Real(x) => Some(x), ValueRef::Integer(n) => Some(n as f64));
from_value!(&'a str: ValueRef::Text(text) => Some(text));
from_value!(String: ValueRef::Text(text) => Some(text.into()));
from_value!(&'a [u8]: ValueRef::Blob(bytes) | ValueRef::RawText(bytes) => Some(bytes),
    ValueRef::Text(text) => Some(text.as_bytes()));

impl<'a> FromValue<'a> for Vec<u8> {
    fn from_value(value: ValueRef<'a>) -> Option<Self> {
        <&[u8]>::from_value(value).map(Self::from)
    }
}

impl<'a> FromValue<'a> for Value {
    fn from_value(value: ValueRef<'a>) -> Option<Self> {
        Some(value.into())
    }
}

impl<'a, T: FromValue<'a>> FromValue<'a> for Option<T> {
    fn from_value(value: ValueRef<'a>) -> Option<Self> {
        match value {
            ValueRef::Null => Some(None),
            _ => T::from_value(value).map(Some),
        }
    }
}

/// A statement's parameters; see [`params!`](crate::params).
#[derive(Clone, Debug, PartialEq)]
pub enum Params {
    Positional(Vec<Value>),
    /// The names are without their `:`, `@` or `$`.
    Named(Vec<(String, Value)>),
}

impl Default for Params {
    fn default() -> Self {
        Self::Positional(Vec::new())
    }
}

/// `params![1, "a"]` by position, or `params!["id" => 1]` by name.
#[macro_export]
macro_rules! params {
    ($($name:literal => $value:expr),+ $(,)?) => {
        $crate::Params::Named(::std::vec![$(($name.into(), $crate::Value::from($value))),+])
    };
    ($($value:expr),* $(,)?) => {
        $crate::Params::Positional(::std::vec![$($crate::Value::from($value)),*])
    };
}
