//! The ledger as the backend of the core's admin API.

use std::pin::Pin;
use std::time::Duration;

use toolweir::Timestamp;
use toolweir::admin::{
    Backend, Database, Fault, Row, ServerRequest, ServerResponse, Statement, Value, WebRequest,
    WebResponse,
};
use toolweir::ledger::{Answer, Request};

use crate::database::{BACKGROUND_TIMEOUT, with_timeout};
use crate::{Ledger, maintenance, now, schema};

/// How the admin API reaches the servers of a gateway in the same process.
pub type ServerCaller = Box<dyn Fn(ServerRequest) -> Call<ServerResponse> + Send + Sync>;
/// How the token broker reaches the web.
pub type Fetcher = fn(WebRequest) -> Call<WebResponse>;
type Call<T> = Pin<Box<dyn Future<Output = Result<T, Fault>> + Send>>;

impl Database for Ledger {
    async fn query(&self, statement: &Statement) -> Result<Vec<Row>, Fault> {
        with_timeout(BACKGROUND_TIMEOUT, async {
            let transaction = self.database.searches.begin().await?;
            let rows = transaction.query(statement).await?;
            transaction.rollback().await.map(|()| rows)
        })
        .await
    }

    async fn write(&self, statements: &[Statement]) -> Result<(), Fault> {
        with_timeout(BACKGROUND_TIMEOUT, async {
            let transaction = self.database.background.begin().await?;
            schema::lock_exclusively(&transaction, self.database.dialect).await?;
            schema::check_version(&transaction).await?;
            transaction.write(statements).await?;
            transaction.commit().await
        })
        .await
    }
}

impl Backend for Ledger {
    fn now(&self) -> Timestamp {
        now()
    }

    async fn apply(&self, request: &Request) -> Result<Answer, Fault> {
        let answer = Ledger::apply(self, request.clone()).await;
        if !request.operation.only_reads() {
            self.long_polls.recheck();
        }
        answer
    }

    async fn accounts(
        &self,
        prefix: &str,
        after: &str,
        limit: usize,
    ) -> Result<Option<Vec<String>>, Fault> {
        // A row whose `written` is 0 was made only to be locked, and has no entries.
        let select = "SELECT name FROM ledger_accounts
            WHERE name >= $1 AND name < $2 AND name > $3 AND written > 0 ORDER BY name LIMIT $4";
        let values = [
            prefix.into(),
            Value::Text(format!("{prefix}\x7f")),
            Value::Text(after.replace('\0', "")),
            (limit as u64).into(),
        ];
        with_timeout(BACKGROUND_TIMEOUT, async {
            let transaction = self.database.searches.begin().await?;
            let rows: Vec<(String,)> = transaction.fetch(select, &values).await?;
            transaction.rollback().await?;
            Ok(Some(rows.into_iter().map(|(name,)| name).collect()))
        })
        .await
    }

    async fn call_server(&self, request: ServerRequest) -> Result<ServerResponse, Fault> {
        match self.server_caller.get() {
            Some(call) => call(request).await,
            None => Err(request.unreachable()),
        }
    }

    async fn fetch(&self, request: WebRequest) -> Result<WebResponse, Fault> {
        (self.fetcher)(request).await
    }

    async fn sleep(&self, time: Duration) {
        tokio::time::sleep(time).await;
    }

    fn random(&self) -> Result<[u8; 32], Fault> {
        let mut bytes = [0; 32];
        getrandom::fill(&mut bytes).map_err(|error| Fault(format!("no random bytes: {error}")))?;
        Ok(bytes)
    }

    async fn flush_inbox(&self) -> Result<(), Fault> {
        with_timeout(BACKGROUND_TIMEOUT, maintenance::append_records(self)).await.map(drop)
    }
}
