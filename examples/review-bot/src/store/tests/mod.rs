//! The store on both databases, with a clock that the test sets.

mod contention;
mod files;
mod queue;
mod roles;
#[path = "../../../tests/postgres/mod.rs"]
mod server;

use std::cell::Cell;

use fumehood::publish::Cleaner;
use review_bot::draft::Draft;
use sqlx::Executor;
use tempfile::TempDir;

use self::server::Database;
pub use self::server::Kind;
use super::*;
use crate::github::PullId;
use crate::review::{Package, Reviewed};

/// Makes two tests of each async function, which takes a [`Fixture`].
macro_rules! cases {
    ($($name:ident),* $(,)?) => {
        mod on_sqlite {
            use crate::store::tests::{Fixture, Kind};
            $(#[tokio::test]
            async fn $name() {
                super::$name(Fixture::new(Kind::Sqlite).await).await;
            })*
        }
        mod on_postgres {
            use crate::store::tests::{Fixture, Kind};
            $(#[tokio::test]
            #[ignore = "needs Postgres"]
            async fn $name() {
                super::$name(Fixture::new(Kind::Postgres).await).await;
            })*
        }
    };
}
pub(crate) use cases;

const LEASE: Duration = Duration::from_millis(100);

pub struct Fixture {
    pub store: Store,
    pub directory: TempDir,
    database: Option<Database>,
    deliveries: Cell<u32>,
}

/// Each installation has one repository, with the same id.
fn pull(installation: i64, number: i64) -> PullId {
    let repository = format!("acme/app-{installation}").try_into().unwrap();
    PullId { installation, repository_id: installation, repository, number }
}

fn queue(pull: PullId, head: &str, time: &str) -> Event {
    retarget(pull, &head.repeat(40), ["main", "main"], time)
}

fn retarget(pull: PullId, head: &str, bases: [&str; 2], time: &str) -> Event {
    let [former_base, base] = bases.map(String::from);
    Event::Queue { pull, head: head.parse().unwrap(), base, former_base, time: time.into() }
}

fn reviewed(packages: Vec<Package>) -> Reviewed {
    let draft = Draft::notice("some words to find", &Cleaner::default()).unwrap();
    let fingerprints = vec!["print".into()];
    Reviewed { draft, fingerprints, is_notice: false, packages: Some(packages) }
}

impl Fixture {
    pub async fn new(kind: Kind) -> Self {
        let directory = TempDir::with_prefix("a %41?#-").unwrap();
        let database = (kind == Kind::Postgres).then(Database::new);
        if let Some(database) = &database {
            postgres::migrate(&database.url("setup"), "review_bot").await.unwrap();
        }
        let store = Self::open(&directory, database.as_ref()).await.unwrap();
        Self { store, directory, database, deliveries: Cell::new(0) }
    }

    /// The database that the program wrote at commit fc74fb6, with the key in `tests/released`.
    pub async fn released() -> Self {
        let mut fixture = Self::new(Kind::Sqlite).await;
        fixture.store.pool.close().await;
        let file = fixture.store.file.as_ref().unwrap();
        std::fs::write(file, include_bytes!("../../../tests/released/store.db")).unwrap();
        fixture.store = fixture.open_again().await.unwrap();
        fixture
    }

    pub async fn complete(&self, installation: i64, packages: Vec<Package>) {
        self.send(queue(pull(installation, 1), "a", "1")).await;
        let job = self.claim(0).await.unwrap();
        self.store.save(&job, &reviewed(packages), 0).await.unwrap();
        self.store.finish(&job, &End::Posted, 0).await.unwrap();
    }

    /// As another process would.
    async fn open_again(&self) -> Result<Store> {
        Self::open(&self.directory, self.database.as_ref()).await
    }

    async fn open(directory: &TempDir, database: Option<&Database>) -> Result<Store> {
        match database {
            Some(database) => postgres::open(&database.url("review_bot")).await,
            None => sqlite::open(&directory.path().canonicalize()?.join("state")).await,
        }
    }

    async fn send(&self, event: Event) {
        let id = self.deliveries.replace(self.deliveries.get() + 1).to_string();
        assert!(self.store.deliver(&id, id.as_bytes(), &event, 0).await.unwrap());
    }

    async fn claim(&self, now: i64) -> Option<Job> {
        self.store.claim(LEASE, 2, now).await.unwrap()
    }

    async fn statuses(&self) -> Vec<String> {
        let select = sqlx::query_scalar("SELECT status FROM reviews ORDER BY id");
        select.fetch_all(&self.store.pool).await.unwrap()
    }

    /// SQLite's whole file, or all of Postgres's rows.
    fn contents(&self) -> String {
        match &self.store.file {
            Some(file) => String::from_utf8_lossy(&std::fs::read(file).unwrap()).into_owned(),
            None => self.database.as_ref().unwrap().dump(),
        }
    }
}
