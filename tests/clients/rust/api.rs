//! What the scenarios do not reach. It needs the fixture's mgd.

use mudguard::*;
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::io::Read;
use std::os::unix::io::{AsFd, AsRawFd};
use std::time::{Duration, Instant};

const ENDLESS: &str =
    "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c) SELECT max(n) FROM c";

fn none() -> SqlOptions {
    SqlOptions::default()
}

fn within(ms: u64) -> SqlOptions {
    SqlOptions { timeout: Some(Duration::from_millis(ms)), ..none() }
}

fn root() -> Result<Database> {
    Database::open_with_options(
        std::env::var("DATA").unwrap(),
        Options { no_start: true, ..Options::default() },
    )
}

/// Its parent is dropped at once, and it must go on working.
fn tenant() -> Result<Database> {
    let (root, name) = (root()?, QueryId::random().to_string());
    let json = format!(r#"{{"name": "{name}"}}"#);
    root.call("POST", "/admin/tenants", Call { json: Some(&json), ..Call::default() })?;
    root.tenant(&name)
}

fn with_table() -> Result<Database> {
    let db = tenant()?;
    db.sql("CREATE TABLE t (n)")?;
    Ok(db)
}

fn stored(db: &Queries) -> Result<Vec<i64>> {
    db.sql("SELECT n FROM t ORDER BY n")?.iter().map(|row| row.get(0)).collect()
}

fn wait_until(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(30), "gave up waiting");
        std::thread::sleep(Duration::from_millis(2));
    }
}

fn write_and_spin(db: &Queries) -> Result<SqlQueryHandle> {
    let query = db.start_sql(format!("INSERT INTO t VALUES (1); {ENDLESS}"), none())?;
    wait_until(|| matches!(query.status(), Ok(it) if it.receipt.committed == Some(true)));
    Ok(query)
}

#[test]
fn handles_and_results_cross_threads_and_outlive_their_source() -> Result<()> {
    fn shareable<T: Send + Sync + 'static>() {}
    shareable::<(Database, Session, Transaction, SqlQueryHandle, Rows, Error, ArrowStream)>();

    let db = with_table()?;
    let query = write_and_spin(&db)?;
    assert!(query.wait_timeout(Duration::ZERO).is_none() && query.ready_fd().is_ok());
    let (clone, closer) = (query.clone(), db.clone());
    let waiter = std::thread::spawn(move || clone.wait());
    std::thread::spawn(move || closer.close()).join().unwrap();
    assert!(matches!(db.sql("SELECT 1"), Err(Error::Usage(it)) if it.code == "CLOSED"));
    drop(db);
    for ended in [waiter.join().unwrap(), query.wait()] {
        assert!(matches!(ended, Err(Error::Cancelled(it)) if it.receipt.committed == Some(true)));
    }
    let started =
        tenant()?.session()?.start_sql_rows("SELECT 1, 'a' UNION SELECT 2, NULL", none())?;
    assert_eq!(started.wait()?, [[1.into(), "a".into()], [2.into(), Value::Null]]);
    Ok(())
}

#[test]
fn a_dropped_query_is_cancelled() -> Result<()> {
    let db = with_table()?;
    let id = write_and_spin(&db)?.id();
    wait_until(|| db.status(id).unwrap().receipt.terminal);
    assert_eq!(db.status(id)?.code.unwrap(), "QUERY_CANCELLED_AFTER_COMMIT");
    Ok(())
}

#[test]
fn a_value_that_does_not_fit_keeps_the_receipt() -> Result<()> {
    let rows =
        with_table()?.sql(("INSERT INTO t VALUES (:n) RETURNING n, NULL", params!["n" => 300]))?;
    let row = rows.row(0).unwrap();
    assert_eq!((row.get::<i16>("n")?, row.get::<Option<&str>>(1)?), (300, None));
    for error in [row.get::<u8>(0), row.get(1), row.get(2), row.get("m")].map(Result::unwrap_err) {
        assert!(
            matches!(error, Error::SerializationFailed(it) if it.receipt.committed == Some(true))
        );
    }
    Ok(())
}

/// Can make a thread's next large allocation, which is for the copy of a result, take long.
struct Slow;

thread_local! {
    static STALL_MS: Cell<u64> = Cell::new(0);
}

unsafe impl GlobalAlloc for Slow {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.size() > 300_000 {
            std::thread::sleep(Duration::from_millis(STALL_MS.with(Cell::take)));
        }
        System.alloc(layout)
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        System.dealloc(pointer, layout)
    }
}

#[global_allocator]
static ALLOCATOR: Slow = Slow;

#[test]
fn the_deadline_stops_the_copy_of_the_rows() -> Result<()> {
    const TIMEOUT_MS: u64 = 2000;
    let many = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c LIMIT 30000) \
                SELECT n FROM c";
    let db = with_table()?;
    let ready = db.start_sql(many, within(TIMEOUT_MS))?;
    ready.wait()?;

    let mut session = db.session()?;
    let tx = session.transaction()?;
    STALL_MS.with(|stall| stall.set(TIMEOUT_MS));
    let stopped =
        tx.sql_with_options(format!("INSERT INTO t VALUES (1); {many}"), within(TIMEOUT_MS));
    assert!(matches!(stopped, Err(Error::DeadlineExceeded(_))));
    assert_eq!(STALL_MS.with(Cell::get), 0, "the copy had not begun");
    assert!(matches!(tx.commit(), Err(Error::TransactionAborted(_))));
    assert!(stored(&db)?.is_empty());
    assert_eq!(ready.wait()?.len(), 30000, "a result that lay ready is still given");
    Ok(())
}

#[test]
fn bad_arguments_and_extreme_timeouts() -> Result<()> {
    let db = with_table()?;
    for error in [
        db.sql("INSERT INTO t VALUES (1)\0, (2)").unwrap_err(),
        db.sql_with_options("SELECT 1", SqlOptions { max_rows: Some(0), ..none() }).unwrap_err(),
        "0123".parse::<QueryId>().unwrap_err(),
        RemoteDatabase::connect_with_options("example", Options::default()).unwrap_err(),
    ] {
        assert!(matches!(error, Error::Usage(it) if it.receipt.committed == Some(false)));
    }
    assert!(matches!(db.sql_with_options(ENDLESS, within(0)), Err(Error::DeadlineExceeded(_))));
    db.set_default_query_timeout(Some(Duration::MAX));
    assert!(db.default_query_timeout().is_some() && stored(&db)?.is_empty());
    assert!(!format!("{:?}", RemoteAuth::Bearer("hidden".into())).contains("hidden"));
    Ok(())
}

#[test]
fn transactions_and_prepared_statements() -> Result<()> {
    let db = with_table()?;
    let mut session = db.session()?;
    session.prepare("add", "INSERT INTO t VALUES (?)", &["INT64"], none())?;
    let mut tx = session.transaction()?;
    tx.execute("add", params![1], none())?;
    tx.savepoint()?.execute("add", params![2], none())?;
    assert_eq!(tx.commit()?.committed, Some(true));

    let tx = session.transaction()?;
    tx.start_execute("add", params![3], none())?.wait()?;
    tx.sql_with_options(ENDLESS, within(20)).unwrap_err();
    assert!(matches!(tx.commit(), Err(Error::TransactionAborted(_))));
    assert_eq!(session.transaction_state(), TransactionState::None);
    session.deallocate("add", none())?;
    assert!(matches!(session.execute("add", params![4], none()), Err(Error::Refused(_))));
    assert_eq!(stored(&db)?, [1]);
    Ok(())
}

#[test]
fn batches_helpers_and_streams() -> Result<()> {
    let db = tenant()?;
    db.create_virtual_table("words", "fts5", &["body"], none())?;
    let rows =
        db.batch(["a", "b"].map(|it| ("INSERT INTO words VALUES (?)", params![it])), none())?;
    assert_eq!(rows.tables().iter().map(|it| it.rows_changed).collect::<Vec<_>>(), [1, 1]);
    db.create_view("v", "SELECT max(body) AS b FROM words", none())?;
    assert_eq!(db.sql_json("SELECT b FROM v", none())?.bytes, br#"[{"b":"b"}]"#);
    db.drop_view("v", none())?;
    db.drop_virtual_table("words", none())?;
    assert!(db.sql("SELECT 1 FROM sqlite_master WHERE name IN ('v', 'words')")?.is_empty());

    let mut bytes = Vec::new();
    db.stream_arrow("SELECT 'whole'", none())?.read_to_end(&mut bytes).unwrap();
    assert!(bytes.windows(5).any(|it| it == b"whole"));
    let limited = SqlOptions { max_rows: Some(100_000), ..none() };
    let mut stream = db.stream_arrow(ENDLESS.replace("max(n)", "n"), limited)?;
    let error = stream.read_to_end(&mut bytes).unwrap_err();
    assert!(matches!(error.get_ref().unwrap().downcast_ref(), Some(Error::ResultLimitExceeded(_))));
    Ok(())
}

#[test]
fn pages_and_prepared_statements_come_in_each_format() -> Result<()> {
    let (db, sql) = (tenant()?, "SELECT 1 AS n, 0 AS m UNION SELECT 2, 0 UNION SELECT 3, 0");
    let pages = PageOptions { page_rows: 2, projection: vec!["n".into()], ..Default::default() };
    assert_eq!(db.start_sql_page(sql, pages.clone(), none())?.wait()?.rows.len(), 2);
    let started = db.start_sql_json_page(sql, pages.clone(), none())?.wait()?;
    let first = db.sql_json_page(sql, pages, none())?;
    assert!(first.bytes == br#"[{"n":1},{"n":2}]"# && first.bytes == started.bytes);
    let last = db.continue_sql_json_page(&first.next_cursor.unwrap(), none())?;
    assert!(last.bytes == br#"[{"n":3}]"# && last.expires_at_ms > 0);
    assert_eq!((last.offset, last.total_rows, last.next_cursor), (2, 3, None));
    assert_eq!(db.start_sql_json("SELECT 1 AS n", none())?.wait()?.bytes, br#"[{"n":1}]"#);

    let (session, mut streamed) = (db.session()?, Vec::new());
    session.prepare("echo", "SELECT ? AS v", &[], none())?;
    assert_eq!(
        session.execute_json("echo", params!["whole"], none())?.bytes,
        br#"[{"v":"whole"}]"#
    );
    let file = session.execute_arrow("echo", params!["whole"], none())?.bytes;
    session.execute_stream("echo", params!["whole"], none())?.read_to_end(&mut streamed).unwrap();
    assert!(file.starts_with(b"ARROW1") && streamed.starts_with(&[0xff; 4]));
    assert!([file, streamed].iter().all(|bytes| bytes.windows(5).any(|it| it == b"whole")));
    Ok(())
}

#[test]
fn other_routes() -> Result<()> {
    let (db, mut seen) = (root()?, 0);
    assert!(db.capabilities()?.pagination && !db.created());
    let file = std::fs::File::create(std::env::var("DATA").unwrap() + ".backup").unwrap();
    let call = Call {
        transfer: Some(Transfer::Download(file.as_fd())),
        progress: Some(Box::new(|bytes, _| {
            seen = bytes;
            true
        })),
        ..Call::default()
    };
    let reply = db.call("GET", "/admin/tenants/default/backup", call)?;
    assert_eq!(file.metadata().unwrap().len(), seen);
    assert_eq!(reply.header("content-length"), Some(seen.to_string()));
    let posted = db.post("/sql", r#"{"sql": "CREATE TABLE t (n)", "format": "typed"}"#, none())?;
    assert_eq!(posted.receipt.committed, Some(true));
    Ok(())
}

#[test]
fn a_function_commits_with_its_ledger_row_or_not_at_all() -> Result<()> {
    let db = tenant()?;
    let migrate = |end: fn(&MigrationContext) -> Result<Rows>| {
        let list = [
            Migration::sql(1, "table", "CREATE TABLE t (n)"),
            Migration::code(2, "fill", move |ctx| {
                ctx.sql("INSERT INTO t VALUES (2)")?;
                end(ctx)?;
                Ok(())
            }),
        ];
        db.migrate(Migrations::List(&list), MigrateOptions::default())
    };
    let error = migrate(|ctx| ctx.sql_with_options(ENDLESS, within(20))).unwrap_err();
    assert!(error.failure().report.as_ref().unwrap().contains("DEADLINE_EXCEEDED"), "{error}");
    let panics = std::panic::AssertUnwindSafe(|| migrate(|_| panic!("as intended")));
    assert!(std::panic::catch_unwind(panics).is_err() && stored(&db)?.is_empty());
    for _ in 0..2 {
        migrate(|ctx| ctx.sql("SELECT 1"))?;
        assert_eq!(stored(&db)?, [2]);
    }
    Ok(())
}

#[test]
fn a_backfill_in_code_and_going_back() -> Result<()> {
    let db = tenant()?;
    let rows = format!("{:?}", [0; 600]);
    let list = [
        Migration::sql(1, "u", &format!("CREATE TABLE u AS SELECT 0 n FROM json_each('{rows}')")),
        Migration::backfill(2, "add", "u", |ctx| {
            let (first, last) = (ctx.first, ctx.last);
            ctx.sql(&format!("UPDATE u SET n = n + 1 WHERE rowid BETWEEN {first} AND {last}"))?;
            Ok(())
        }),
        Migration::sql(
            3,
            "t",
            "-- migrate:up\n-- migrate:down\nCREATE TABLE t AS SELECT sum(n) n FROM u",
        ),
    ];
    db.migrate(Migrations::List(&list), MigrateOptions::default())?;
    let (action, to) = (MigrateAction::Down, Some("2".into()));
    db.migrate(Migrations::List(&list), MigrateOptions { action, to, ..Default::default() })?;
    assert_eq!(stored(&db)?, [600]);
    Ok(())
}

#[test]
fn a_directory_of_migrations() -> Result<()> {
    let directory = std::path::PathBuf::from(std::env::var("DATA").unwrap() + ".migrations");
    let (db, source, mut finished) = (tenant()?, Migrations::Directory(&directory), Vec::new());
    std::fs::write(new_migration(&directory, "table")?, "CREATE TABLE t AS SELECT 7 n;").unwrap();
    check_migrations(source, MigrateOptions::default())?;
    let run = db.start_migrate(source, MigrateOptions::default())?;
    wait_until(|| run.total() == 1);
    run.wait(|it| finished.push(it.finished))?;
    assert_eq!((finished, stored(&db)?), (vec![1], vec![7]));

    std::fs::write(new_migration(&directory, "spin")?, ENDLESS).unwrap();
    let mut run = db.start_migrate(source, MigrateOptions::default())?;
    let ready = format!("/proc/self/fdinfo/{}", run.ready_fd().as_raw_fd());
    assert!(std::fs::read_to_string(ready).unwrap().contains("eventfd"));
    assert!(run.advance(drop).is_none());
    run.canceller().cancel();
    wait_until(|| run.advance(drop).is_some());
    assert!(matches!(run.wait(drop), Err(Error::Cancelled(_))));
    Ok(())
}
