//! Migrations from a directory, or from a list given in code.

use crate::ffi::{checked, filled, limit, milliseconds, text, Handle, Kept};
use crate::{sys, Database, Error, Queries, Result};
use std::ffi::OsStr;
use std::ops::Deref;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::io::BorrowedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

type CodeResult = Result<(), Box<dyn std::error::Error>>;

enum Step<'a> {
    Sql(String),
    Code(Box<dyn Fn(&MigrationContext) -> CodeResult + Send + Sync + 'a>),
}

pub struct Migration<'a> {
    version: String,
    name: String,
    step: Step<'a>,
    batch: Option<String>,
}

impl<'a> Migration<'a> {
    /// The version is numbers, such as `7` or `"1.2"`. The SQL is as in a file.
    pub fn sql(version: impl ToString, name: &str, sql: &str) -> Self {
        Self {
            version: version.to_string(),
            name: name.into(),
            step: Step::Sql(sql.into()),
            batch: None,
        }
    }

    /// The function's queries commit together with its ledger row, unless it fails or panics.
    pub fn code(
        version: impl ToString,
        name: &str,
        up: impl Fn(&MigrationContext) -> CodeResult + Send + Sync + 'a,
    ) -> Self {
        Self {
            version: version.to_string(),
            name: name.into(),
            step: Step::Code(Box::new(up)),
            batch: None,
        }
    }

    /// The function is called once for each range of the table's rowids, `first` to `last`. Each
    /// call's queries commit together with the backfill's progress.
    pub fn backfill(
        version: impl ToString,
        name: &str,
        table: &str,
        up: impl Fn(&MigrationContext) -> CodeResult + Send + Sync + 'a,
    ) -> Self {
        Self { batch: Some(format!("mg:batch {table}")), ..Self::code(version, name, up) }
    }

    fn lend(&self, kept: &mut Kept) -> Result<sys::mgc_migration> {
        let sql = match &self.step {
            Step::Sql(sql) => kept.text(sql)?,
            Step::Code(_) => kept.optional(self.batch.clone())?,
        };
        Ok(sys::mgc_migration {
            version: kept.text(&self.version)?,
            name: kept.text(&self.name)?,
            sql,
        })
    }
}

/// The session of a migration's function.
pub struct MigrationContext {
    queries: Queries,
    /// `None` for the handle's own.
    pub tenant: Option<String>,
    /// In a backfill, the first of the rowids to work on.
    pub first: i64,
    /// The last of them, which is included.
    pub last: i64,
}

impl Deref for MigrationContext {
    type Target = Queries;

    fn deref(&self) -> &Queries {
        &self.queries
    }
}

#[derive(Clone, Copy)]
pub enum Migrations<'a> {
    Directory(&'a Path),
    List(&'a [Migration<'a>]),
}

impl<'a> Migrations<'a> {
    fn list(self) -> &'a [Migration<'a>] {
        match self {
            Self::Directory(_) => &[],
            Self::List(list) => list,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MigrateAction {
    #[default]
    Up,
    Status,
    /// Record migrations as applied without running them.
    Baseline,
    /// Undo the migrations after the version `to`, or all of them with `"none"`.
    Down,
}

/// Those of `mgctl migrate`.
#[derive(Clone, Debug, Default)]
pub struct MigrateOptions {
    pub action: MigrateAction,
    /// Names and globs; the handle's own if empty.
    pub tenants: Vec<String>,
    pub to: Option<String>,
    /// For each statement that has none of its own.
    pub timeout: Option<Duration>,
    /// Tenants at once. Functions take turns on the waiting thread, so with any it defaults to 1.
    pub jobs: Option<u64>,
    pub canary: Option<u64>,
    pub max_failures: Option<u64>,
    pub dry_run: bool,
    pub placeholders: Vec<(String, String)>,
    pub accept_changed: Vec<String>,
    pub allow_out_of_order: bool,
    pub allow_missing: bool,
    /// For a baseline: the tool whose ledger to read.
    pub from_tool: Option<String>,
}

impl MigrateOptions {
    fn lend(self, source: Migrations<'_>, kept: &mut Kept) -> Result<sys::mgc_migrate_options> {
        let has_code = source.list().iter().any(|it| matches!(it.step, Step::Code(_)));
        let mut raw = sys::mgc_migrate_options {
            action: match self.action {
                MigrateAction::Up => sys::MGC_MIGRATE_UP,
                MigrateAction::Status => sys::MGC_MIGRATE_STATUS,
                MigrateAction::Baseline => sys::MGC_MIGRATE_BASELINE,
                MigrateAction::Down => sys::MGC_MIGRATE_DOWN,
            },
            to: kept.optional(self.to)?,
            from: kept.optional(self.from_tool)?,
            timeout_ms: milliseconds(self.timeout),
            jobs: limit(self.jobs.or_else(|| has_code.then_some(1)))?,
            canary: limit(self.canary)?,
            max_failures: limit(self.max_failures)?,
            dry_run: self.dry_run,
            allow_out_of_order: self.allow_out_of_order,
            allow_missing: self.allow_missing,
            ..Default::default()
        };
        let placeholders = self.placeholders.iter().map(|(name, value)| format!("{name}={value}"));
        (raw.placeholders, raw.placeholder_count) = kept.texts(placeholders)?;
        (raw.tenants, raw.tenant_count) = kept.texts(self.tenants)?;
        (raw.accept_changed, raw.accept_changed_count) = kept.texts(self.accept_changed)?;
        match source {
            Migrations::Directory(path) => {
                raw.directory = kept.text(path.as_os_str().as_bytes())?
            }
            Migrations::List(list) => {
                let lent = list.iter().map(|it| it.lend(kept)).collect::<Result<_>>()?;
                (raw.migrations, raw.migration_count) = kept.array(lent);
            }
        }
        Ok(raw)
    }
}

#[derive(Clone, Debug)]
pub struct TenantDone {
    pub tenant: Option<String>,
    /// Its entry in the report.
    pub json: String,
    pub finished: u64,
    pub failed: u64,
    pub total: u64,
}

/// A backfill that is under way.
#[derive(Clone, Debug)]
pub struct Backfill {
    pub tenant: Option<String>,
    pub file: String,
    pub rows: u64,
    /// Of the span of the table's rowids, from 0 to 1.
    pub share: f64,
}

/// A run of libmg's, and the handle that must outlast it.
struct RawRun {
    run: *mut sys::mgc_migrate,
    _handle: Arc<Handle>,
}

// SAFETY: libmg takes any call on a run from any thread, except beside mgc_migrate_free().
unsafe impl Send for RawRun {}
unsafe impl Sync for RawRun {}

impl Drop for RawRun {
    fn drop(&mut self) {
        // SAFETY: this is the last reference.
        unsafe { sys::mgc_migrate_free(self.run) }
    }
}

#[derive(Clone)]
pub struct MigrationCanceller(Arc<RawRun>);

impl MigrationCanceller {
    /// Stops the migrations that are running and starts no more. Returns at once.
    pub fn cancel(&self) {
        // SAFETY: the run is alive.
        unsafe { sys::mgc_migrate_cancel(self.0.run) }
    }
}

/// Dropping it cancels the run, which also rolls back a function that panicked.
#[must_use = "dropping it cancels the run"]
pub struct MigrationRun<'a> {
    raw: Arc<RawRun>,
    list: &'a [Migration<'a>],
}

impl MigrationRun<'_> {
    /// How many tenants it has chosen so far.
    pub fn total(&self) -> u64 {
        // SAFETY: the run is alive.
        unsafe { sys::mgc_migrate_total(self.raw.run) as u64 }
    }

    /// Those that are under way, for a caller that uses [`advance`](Self::advance).
    pub fn backfills(&self) -> Vec<Backfill> {
        let mut all = Vec::with_capacity(sys::MGC_MAX_JOBS as usize);
        // SAFETY: libmg fills in as many as it says, and their texts last as long as the run.
        unsafe {
            let count = sys::mgc_migrate_backfills(self.raw.run, all.as_mut_ptr(), all.capacity());
            all.set_len(count);
            all.iter()
                .map(|it| Backfill {
                    tenant: text(it.tenant),
                    file: text(it.file).unwrap_or_default(),
                    rows: it.rows as u64,
                    share: it.share,
                })
                .collect()
        }
    }

    /// For another thread.
    pub fn canceller(&self) -> MigrationCanceller {
        MigrationCanceller(self.raw.clone())
    }

    /// A descriptor that is readable while [`advance`](Self::advance) has something to do.
    pub fn ready_fd(&self) -> BorrowedFd<'_> {
        // SAFETY: it stays open until the run is freed.
        unsafe { BorrowedFd::borrow_raw(sys::mgc_migrate_fd(self.raw.run)) }
    }

    /// Runs the functions as their turns come, and returns the report as JSON.
    pub fn wait(self, on_tenant: impl FnMut(TenantDone)) -> Result<String> {
        self.take_events(-1, on_tenant).expect("without a timeout there is an event")
    }

    /// For an event loop: does what is due of `wait`, and gives `None` if the run goes on.
    pub fn advance(&mut self, on_tenant: impl FnMut(TenantDone)) -> Option<Result<String>> {
        self.take_events(0, on_tenant)
    }

    fn take_events(
        &self,
        timeout_ms: i64,
        mut on_tenant: impl FnMut(TenantDone),
    ) -> Option<Result<String>> {
        loop {
            // SAFETY: all of an event lasts as long as the run.
            let event = unsafe { sys::mgc_migrate_next(self.raw.run, timeout_ms).as_ref() }?;
            let (tenant, json) = unsafe { (text(event.tenant), text(event.json)) };
            match event.kind {
                sys::MGC_MIGRATE_CALL => self.call(event, tenant),
                sys::MGC_MIGRATE_DONE => {
                    let end = Error::check_with_report(unsafe { &*event.outcome }, json.as_deref());
                    return Some(end.map(|()| json.unwrap_or_default()));
                }
                _ => on_tenant(TenantDone {
                    tenant,
                    json: json.unwrap_or_default(),
                    finished: event.finished as u64,
                    failed: event.failed as u64,
                    total: event.total as u64,
                }),
            }
        }
    }

    fn call(&self, event: &sys::mgc_migrate_event, tenant: Option<String>) {
        // SAFETY: the session lasts until the answer, and the function only borrows the context.
        // A query that it starts holds the session through libmg.
        let handle = unsafe { Handle::borrowed(event.session) };
        let queries = Queries { handle, timeout_ms: event.timeout_ms };
        let done = match &self.list[event.index].step {
            Step::Code(up) => {
                up(&MigrationContext { queries, tenant, first: event.first, last: event.last })
            }
            Step::Sql(_) => unreachable!("libmg runs a migration that has SQL"),
        };
        let failure = done.err().map(|error| error.to_string().replace('\0', " ") + "\0");
        let failure = failure.as_ref().map_or(std::ptr::null(), |text| text.as_ptr().cast());
        // SAFETY: this is the event's one answer, and the text ends with a NUL.
        unsafe { sys::mgc_migrate_resume(self.raw.run, event, failure) }
    }
}

impl Drop for MigrationRun<'_> {
    fn drop(&mut self) {
        self.canceller().cancel();
    }
}

impl Database {
    /// Returns the report as JSON. If a tenant fails, the error has the report.
    pub fn migrate(&self, source: Migrations<'_>, options: MigrateOptions) -> Result<String> {
        self.start_migrate(source, options)?.wait(drop)
    }

    pub fn start_migrate<'a>(
        &self,
        source: Migrations<'a>,
        options: MigrateOptions,
    ) -> Result<MigrationRun<'a>> {
        let mut kept = Kept::default();
        let raw = options.lend(source, &mut kept)?;
        // SAFETY: `kept` holds all that libmg copies, and the run keeps the handle.
        let (run, _) = checked(|out| unsafe { sys::mgc_migrate_start(self.handle.db, &raw, out) })?;
        Ok(MigrationRun {
            raw: Arc::new(RawRun { run, _handle: self.handle.clone() }),
            list: source.list(),
        })
    }
}

/// Reads and checks them as a run would, with no server.
pub fn check_migrations(source: Migrations<'_>, options: MigrateOptions) -> Result<()> {
    let mut kept = Kept::default();
    let raw = options.lend(source, &mut kept)?;
    // SAFETY: `kept` holds all that the options point to.
    checked(|outcome| unsafe { sys::mgc_migrate_check(&raw, outcome) }).map(drop)
}

/// Makes the next file, in the directory's own layout, and returns its path.
pub fn new_migration(directory: &Path, name: &str) -> Result<PathBuf> {
    const PATH_MAX: usize = 4096;
    let (mut kept, mut path) = (Kept::default(), [0; PATH_MAX]);
    let (directory, name) = (kept.text(directory.as_os_str().as_bytes())?, kept.text(name)?);
    // SAFETY: `kept` holds the texts, and the room has the size that is given.
    checked(|out| unsafe {
        sys::mgc_migrate_new(directory, name, path.as_mut_ptr(), PATH_MAX, out)
    })?;
    Ok(OsStr::from_bytes(filled(&path)).into())
}
