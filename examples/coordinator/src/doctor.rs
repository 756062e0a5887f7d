//! A check of the store and of what is installed. It shows counts and codes, never a body.

use serde_json::json;

use crate::error::{Error, Result};
use crate::install;
use crate::report::Report;
use crate::store::{BusyTimeout, Store, all_rows, location};

pub fn examine() -> Result<Report> {
    let directory = format!("{:?}", location::directory()?);
    findings(&directory).map_err(|mut error| {
        let (Error::Failed(text) | Error::Usage(text) | Error::Data(text) | Error::Conflict(text)) =
            &mut error;
        text.push_str(&format!("\nStore: {directory}"));
        error
    })
}

fn findings(directory: &str) -> Result<Report> {
    let mut store = Store::open(BusyTimeout::Verb)?;
    store.check_whole()?;
    let (messages, failures, installs) = store.transact(|db| {
        let messages: i64 = db.query_row("SELECT count(*) FROM messages", [], |row| row.get(0))?;
        let sql = "SELECT error, count(*) FROM receipts WHERE error IS NOT NULL GROUP BY error";
        let failures: Vec<(String, i64)> = all_rows(db, sql, [], |row| row.try_into())?;
        Ok((messages, failures, install::survey(db)?))
    })?;
    let mut report = Report::new(
        format!("Store: {directory} is private and sound. Messages: {messages}."),
        json!({ "messages": messages, "failed_deliveries": {} }),
    );
    for (code, count) in failures {
        report.line(&format!("Still queued after {code}: {count}."));
        report.json["failed_deliveries"][code] = count.into();
    }
    if installs.is_empty() {
        report.line("No hooks are installed; `coordinator install` adds them.");
    }
    let installs = installs.into_iter().map(|(settings, intact)| {
        let verdict =
            if intact { "intact" } else { "changed or missing; run `coordinator install`" };
        report.line(&format!("Hooks and rules in {settings:?}: {verdict}."));
        json!({ "settings": settings, "intact": intact })
    });
    report.json["installs"] = installs.collect();
    Ok(report)
}
