//! A connection that is safe to drop at any moment.

use futures_util::TryStreamExt;
use skillstack_core::Result;
use sqlx::{AssertSqlSafe, Executor, Row as _, pool::PoolConnection};

use super::{Dialect, Statement, Value, errors};

/// The channel of all notifications. Their payload is the topic.
pub(super) const CHANNEL: &str = "skillstack";

pub(super) enum Pooled {
    #[cfg(feature = "postgres")]
    Postgres(PoolConnection<sqlx::Postgres>),
    #[cfg(feature = "mysql")]
    MySql(PoolConnection<sqlx::MySql>),
    #[cfg(feature = "sqlite")]
    Sqlite(PoolConnection<sqlx::Sqlite>),
}

pub(crate) enum Row {
    #[cfg(feature = "postgres")]
    Postgres(sqlx::postgres::PgRow),
    #[cfg(feature = "mysql")]
    MySql(sqlx::mysql::MySqlRow),
    #[cfg(feature = "sqlite")]
    Sqlite(sqlx::sqlite::SqliteRow),
}

impl Row {
    /// A whole number of any width, unless it is NULL.
    pub(crate) fn int(&self, column: usize) -> Option<i64> {
        with_driver!(self, Self(row) => row.try_get_unchecked(column).ok().flatten())
    }

    /// A size or count. NULL and what is below zero read as zero.
    pub(crate) fn amount(&self, column: usize) -> u64 {
        self.int(column).and_then(|amount| amount.try_into().ok()).unwrap_or(0)
    }

    /// Text or binary data, unless it is NULL.
    pub(crate) fn bytes(&self, column: usize) -> Option<&[u8]> {
        with_driver!(self, Self(row) => row.try_get_unchecked(column).ok().flatten())
    }

    pub(crate) fn text(&self, column: usize) -> Option<String> {
        self.bytes(column).map(|bytes| String::from_utf8_lossy(bytes).into_owned())
    }
}

/// Goes back to the pool only between statements and outside a transaction. Dropped at any other
/// moment it is closed, so that the server frees its locks and a silent one holds no place in the pool.
pub(crate) struct Connection {
    /// Taken only by `drop`.
    pooled: Option<Pooled>,
    dialect: Dialect,
    in_statement: bool,
    in_transaction: bool,
}

impl Connection {
    pub(super) fn new(pooled: Pooled, dialect: Dialect) -> Self {
        Self { pooled: Some(pooled), dialect, in_statement: false, in_transaction: false }
    }

    /// Keeps it from going back to the pool.
    pub(super) fn close(mut self) {
        if let Some(pooled) = self.pooled.take() {
            with_driver!(pooled, Pooled(connection) => drop(connection.detach()));
        }
    }

    /// Runs a statement, and hands over each row as it arrives.
    pub(crate) async fn for_each(
        &mut self,
        statement: Statement<'_>,
        mut on_row: impl FnMut(Row) + Send,
    ) -> Result<()> {
        let text = AssertSqlSafe(statement.text(self.dialect));
        let outcome = async {
            with_driver!(self.start()?, Pooled(connection) => {
                let mut query = sqlx::query(text).persistent(statement.recurs);
                for value in &statement.values {
                    query = match *value {
                        Value::Int(number) => query.bind(number),
                        Value::Bytes(bytes) => query.bind(bytes),
                        Value::Text(text) => query.bind(text),
                    };
                }
                let mut rows = connection.fetch(query);
                while let Some(row) = rows.try_next().await? {
                    on_row(row.into());
                }
            });
            Ok(())
        };
        let outcome = outcome.await;
        self.end(outcome)
    }

    pub(crate) async fn fetch(&mut self, statement: Statement<'_>) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        self.for_each(statement, |row| rows.push(row)).await?;
        Ok(rows)
    }

    pub(crate) async fn first(&mut self, statement: Statement<'_>) -> Result<Option<Row>> {
        Ok(self.fetch(statement).await?.into_iter().next())
    }

    pub(crate) async fn execute(&mut self, statement: Statement<'_>) -> Result<()> {
        self.for_each(statement, drop).await
    }

    /// Runs statements that have no values, without preparing them.
    pub(crate) async fn script(&mut self, sql: &str) -> Result<()> {
        let outcome = async {
            with_driver!(self.start()?, Pooled(connection) => {
                connection.execute(AssertSqlSafe(sql)).await.map(drop)
            })
        };
        let outcome = outcome.await;
        self.end(outcome)
    }

    pub(crate) async fn begin(&mut self) -> Result<()> {
        self.in_transaction = true;
        self.script(self.dialect.begin()).await
    }

    /// Commits if all went well, and else rolls back.
    pub(crate) async fn finish<T>(mut self, outcome: Result<T>) -> Result<T> {
        if outcome.is_ok() {
            self.script("COMMIT").await?;
            self.in_transaction = false;
        } else if !self.in_statement {
            self.in_transaction = self.script("ROLLBACK").await.is_err();
        }
        outcome
    }

    /// Wakes those who listen to `topic` once the transaction commits, where the server can.
    pub(crate) async fn notify(&mut self, topic: &str) -> Result<()> {
        if self.dialect != Dialect::Postgres {
            return Ok(());
        }
        self.execute(Statement::new("SELECT pg_notify(?, ?)", [CHANNEL, topic].map(Value::Text))).await
    }

    fn start(&mut self) -> sqlx::Result<&mut Pooled> {
        self.in_statement = true;
        self.pooled.as_mut().ok_or(sqlx::Error::PoolClosed)
    }

    fn end(&mut self, outcome: sqlx::Result<()>) -> Result<()> {
        // After any error but the server's own answer, the state of the connection is unknown.
        self.in_statement = !matches!(outcome, Ok(()) | Err(sqlx::Error::Database(_)));
        outcome.map_err(|error| errors::of_statement(&error, self.dialect))
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let Some(pooled) = self.pooled.take().filter(|_| self.in_statement || self.in_transaction) else {
            return;
        };
        match (pooled, tokio::runtime::Handle::try_current()) {
            // A host's database may be in memory, and would go with its last connection.
            #[cfg(feature = "sqlite")]
            (Pooled::Sqlite(mut connection), Ok(runtime)) => {
                runtime.spawn(async move {
                    // This fails if the transaction has not begun or has ended, which is as good.
                    let _ = connection.execute("ROLLBACK").await;
                });
            }
            (pooled, _) => with_driver!(pooled, Pooled(connection) => drop(connection.detach())),
        }
    }
}
