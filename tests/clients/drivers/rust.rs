//! The driver of the Rust crate. tests/clients/runner.py describes what a driver does.

use mudguard::*;
use std::time::Duration;

struct Fields<'a>(Vec<(&'a str, &'a str)>);

impl<'a> Fields<'a> {
    fn all(&self, key: &'a str) -> impl Iterator<Item = &'a str> + '_ {
        self.0.iter().filter(move |field| field.0 == key).map(|field| field.1)
    }

    fn text(&self, key: &'a str) -> Option<&'a str> {
        self.all(key).next()
    }

    fn number(&self, key: &'a str) -> Option<u64> {
        self.text(key).map(|text| text.parse().unwrap())
    }

    fn duration(&self, key: &'a str) -> Option<Duration> {
        self.number(key).map(Duration::from_millis)
    }

    fn statement(&self) -> (&'a str, Params) {
        let values = self.all("param").map(parse_value);
        let params = match self.text("param_name") {
            Some(_) => {
                Params::Named(self.all("param_name").map(String::from).zip(values).collect())
            }
            None => Params::Positional(values.collect()),
        };
        (self.text("sql").unwrap(), params)
    }

    fn options(&self) -> Result<SqlOptions> {
        Ok(SqlOptions {
            query_id: self.text("query_id").map(str::parse).transpose()?,
            timeout: self.duration("timeout_ms"),
            transport_timeout: self.duration("transport_timeout_ms"),
            max_rows: self.number("max_rows"),
            max_bytes: self.number("max_bytes"),
            read_only: self.number("read_only") == Some(1),
            ..SqlOptions::default()
        })
    }

    fn open(&self) -> Result<Database> {
        let basic = self.text("user").map(|user| RemoteAuth::Basic {
            username: user.into(),
            password: self.text("password").unwrap().into(),
        });
        let options = Options {
            tenant: self.text("tenant").map(String::from),
            auth: self.text("token").map(|token| RemoteAuth::Bearer(token.into())).or(basic),
            default_query_timeout: self.duration("default_timeout_ms"),
            create: true,
            ..Options::default()
        };
        Database::open_with_options(self.text("target").unwrap(), options)
    }
}

fn parse_value(written: &str) -> Value {
    let (kind, text) = written.split_once(':').unwrap_or((written, ""));
    let byte = |at| u8::from_str_radix(&text[at..at + 2], 16).unwrap();
    let bytes = || (0..text.len()).step_by(2).map(byte).collect::<Vec<_>>();
    match kind {
        "int" => Value::Integer(text.parse().unwrap()),
        "real" => f64::from_bits(u64::from_str_radix(text, 16).unwrap()).into(),
        "text" => String::from_utf8(bytes()).map_or_else(|_| Value::RawText(bytes()), Value::Text),
        "blob" => bytes().into(),
        _ => Value::Null,
    }
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn show_value(value: ValueRef) -> String {
    match value {
        ValueRef::Null => "null".into(),
        ValueRef::Integer(n) => format!("int:{n}"),
        ValueRef::Real(x) => format!("real:{:016x}", x.to_bits()),
        ValueRef::Text(text) => format!("text:{}", hex(text.as_bytes())),
        ValueRef::RawText(bytes) => format!("text:{}", hex(bytes)),
        ValueRef::Blob(bytes) => format!("blob:{}", hex(bytes)),
    }
}

fn show_receipt(receipt: &Receipt) {
    print!(
        "committed={}\tcommitted_statements={}\tepoch={}\t",
        receipt.committed.map_or("unknown", |yes| if yes { "yes" } else { "no" }),
        receipt.committed_statements.unwrap_or(0),
        receipt.last_commit_epoch.unwrap_or(0),
    );
}

fn show_rows(pages: &[Rows]) {
    show_receipt(pages[0].receipt());
    print!("replayed={}\tpages={}\t", u8::from(pages[0].replayed), pages.len());
    for column in pages[0].columns() {
        print!("column={}\t", column.name);
    }
    for row in pages.iter().flat_map(|page| page.iter()) {
        print!("row={}\t", row.values().map(show_value).collect::<Vec<_>>().join(","));
    }
}

fn query(db: &Queries, fields: &Fields) -> Result<()> {
    let (sql, options) = (fields.statement(), fields.options()?);
    let name = fields.text("name").unwrap_or_default();
    if let Some(page_rows) = fields.number("page_rows") {
        let mut page =
            db.sql_page(sql, PageOptions { page_rows, ..Default::default() }, options)?;
        let mut pages = vec![page.rows];
        while let Some(cursor) = page.next_cursor {
            page = db.continue_sql_page(&cursor, SqlOptions::default())?;
            pages.push(page.rows);
        }
        show_rows(&pages);
    } else if let Some(key) = fields.text("idempotency_key") {
        show_rows(&[db.execute_idempotent_sql(sql, key, options)?]);
    } else {
        match fields.text("action").or_else(|| fields.text("format")) {
            Some("script") => show_rows(&[db.run_script_with_options(sql, options)?]),
            Some("create_view") => show_receipt(&db.create_view(name, sql.0, options)?),
            Some("replace_view") => show_receipt(&db.replace_view(name, sql.0, options)?),
            Some("arrow") => {
                let body = db.sql_arrow_with_options(sql, options)?;
                show_receipt(&body.receipt);
                print!("body={}\t", hex(&body.bytes));
            }
            _ => show_rows(&[db.sql_with_options(sql, options)?]),
        }
    }
    Ok(())
}

/// How many of the words belong to the block that they start.
fn block_length(words: &[&str]) -> usize {
    let mut depth = 1;
    let is_end = |word: &&str| {
        depth += i32::from(*word == "begin") - i32::from(matches!(*word, "commit" | "rollback"));
        depth == 0
    };
    words.iter().position(is_end).unwrap() + 1
}

/// Gives the receipt of its commit, if it ends with one.
fn run_block(mut tx: Transaction, mut words: &[&str]) -> Result<Option<Receipt>> {
    loop {
        let (word, rest) = words.split_first().unwrap();
        words = rest;
        match *word {
            "commit" => return tx.commit().map(Some),
            "rollback" => return tx.rollback().map(|()| None),
            "begin" => {
                let _ = tx.savepoint().and_then(|inner| run_block(inner, words));
                words = &words[block_length(words)..];
            }
            sql => drop(tx.sql(sql)?),
        }
    }
}

#[derive(Default)]
struct Driver {
    db: Option<Database>,
    session: Option<Session>,
    started: Option<SqlQueryHandle>,
}

impl Driver {
    fn queries(&self) -> &Queries {
        self.session.as_deref().or(self.db.as_deref()).unwrap()
    }

    fn obey(&mut self, verb: &str, fields: &Fields) -> Result<()> {
        match verb {
            "open" => self.db = Some(fields.open()?),
            "session" => self.session = Some(self.db.as_ref().unwrap().session()?),
            "query" => query(self.queries(), fields)?,
            "transaction" => {
                let words: Vec<_> = fields.all("do").collect();
                match run_block(self.session.as_mut().unwrap().transaction()?, &words)? {
                    Some(receipt) => show_receipt(&receipt),
                    None => print!("committed=no\t"),
                }
            }
            "start" => {
                self.started =
                    Some(self.queries().start_sql(fields.statement(), fields.options()?)?)
            }
            "cancel" => drop(self.started.as_ref().unwrap().cancel()?),
            "wait" => show_rows(&[self.started.take().unwrap().wait()?]),
            _ => {
                self.session = None;
                self.db.take().iter().for_each(Database::close);
            }
        }
        Ok(())
    }
}

fn main() {
    let mut driver = Driver::default();
    for line in std::io::stdin().lines().map(Result::unwrap) {
        let mut parts = line.split('\t');
        let verb = parts.next().unwrap();
        match driver.obey(verb, &Fields(parts.map(|it| it.split_once('=').unwrap()).collect())) {
            Ok(()) => println!("kind=ok"),
            Err(error) => {
                let message = error.failure().message.replace(char::is_control, " ");
                show_receipt(error.query_metadata());
                println!("kind={}\tcode={}\tmessage={message}", error.kind_name(), error.code());
            }
        }
    }
}
